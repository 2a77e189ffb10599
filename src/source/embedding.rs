//! Text that is taken out of a host file, such as a heredoc, together with the place of each of its bytes there.
//!
//! Text may be taken out of such text again. Each step maps straight to the host file, however many came before it.

use std::ops::Range;
use std::sync::Arc;

use super::{Origin, SourceFile};

#[derive(Clone)]
pub(super) struct Embedding {
    pub host: Arc<SourceFile>,
    /// They cover the text without a gap, in its order and in that of the host file.
    pieces: Vec<MappedPiece>,
    /// Where a finding about the whole text is shown in the host file.
    pub anchor: Option<usize>,
}

#[derive(Clone)]
pub(super) struct MappedPiece {
    pub text: Range<usize>,
    pub host: Range<usize>,
    /// Whether both ranges have the same bytes. Otherwise the text stands for an escape or a template's tag.
    pub is_copy: bool,
}

impl MappedPiece {
    /// The part of the host file that gives the part of `range` that is in this piece.
    fn host_range(&self, range: &Range<usize>) -> Range<usize> {
        let map = |offset: usize| self.host.start + offset.clamp(self.text.start, self.text.end) - self.text.start;
        if self.is_copy { map(range.start)..map(range.end) } else { self.host.clone() }
    }
}

impl Embedding {
    fn pieces_from(&self, offset: usize) -> &[MappedPiece] {
        &self.pieces[self.pieces.partition_point(|piece| piece.text.end <= offset)..]
    }

    pub fn host_offset(&self, offset: usize) -> usize {
        match self.pieces_from(offset).first() {
            Some(piece) => piece.host_range(&(offset..offset)).start,
            None => self.pieces.last().map_or(self.anchor.unwrap_or_default(), |last| last.host.end),
        }
    }

    /// The pieces that come from `range` of the host file.
    pub fn pieces_in(&self, range: &Range<usize>) -> impl Iterator<Item = &MappedPiece> + use<'_> {
        let (start, end) = (range.start, range.end);
        let later = &self.pieces[self.pieces.partition_point(|piece| piece.host.end <= start)..];
        later.iter().take_while(move |piece| piece.host.start < end).filter(|piece| !piece.host.is_empty())
    }
}

/// Builds an embedded text. Every `source` must be the host file, or text that was taken out of it.
pub struct Extract {
    text: String,
    embedding: Embedding,
}

impl Extract {
    pub fn new(source: &Arc<SourceFile>) -> Self {
        let (host, anchor) = source.embedding.as_ref().map_or((source, None), |it| (&it.host, it.anchor));
        Self { text: String::new(), embedding: Embedding { host: Arc::clone(host), pieces: Vec::new(), anchor } }
    }

    /// Starts a text that stands under the key, or after the command, at `origin`.
    pub fn at(origin: &Origin) -> Self {
        let mut extract = Self::new(&origin.file);
        extract.embedding.anchor = origin.host_offset();
        extract
    }

    pub fn copy(&mut self, source: &SourceFile, range: Range<usize>) {
        let Some(embedding) = &source.embedding else {
            return self.push(&source.text[range.clone()], range, true);
        };
        for piece in embedding.pieces_from(range.start).iter().take_while(|piece| piece.text.start < range.end) {
            let text = &source.text[range.start.max(piece.text.start)..range.end.min(piece.text.end)];
            self.push(text, piece.host_range(&range), piece.is_copy);
        }
    }

    /// Adds `text`, which stands for `range` of `source`.
    pub fn replace(&mut self, source: &SourceFile, range: Range<usize>, text: &str) {
        let last = |it: &Embedding| Some(it.pieces_from(range.end.checked_sub(1)?).first()?.host_range(&range).end);
        let (start, end) = (source.host_offset(range.start), source.embedding.as_ref().map_or(Some(range.end), last));
        self.push(text, start..end.unwrap_or(start).max(start), false);
    }

    /// Adds `text`, which stands for nothing in the host file.
    pub fn insert(&mut self, text: &str) {
        let at = self.embedding.host_offset(self.text.len());
        self.push(text, at..at, false);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn push(&mut self, text: &str, host: Range<usize>, is_copy: bool) {
        let start = self.text.len();
        self.text.push_str(text);
        match self.embedding.pieces.last_mut() {
            _ if text.is_empty() => {}
            Some(last)
                if last.is_copy == is_copy && if is_copy { last.host.end == host.start } else { last.host == host } =>
            {
                (last.text.end, last.host.end) = (self.text.len(), host.end);
            }
            _ => self.embedding.pieces.push(MappedPiece { text: start..self.text.len(), host, is_copy }),
        }
    }

    pub fn finish(self) -> SourceFile {
        let mut file = SourceFile::new(&self.embedding.host.name, self.text).secret(self.embedding.host.is_secret);
        file.embedding = Some(self.embedding);
        file
    }
}
