//! Compares two sets of values key by key, so that spelling and order make no difference.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use crate::base::{base64, counted, outline, pattern};
use crate::document::{Node, Value};
use crate::report::Concealed;
use crate::secret::Text;
use crate::source::Origin;

/// What a change of a value does to running nodes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Effect {
    /// The value is not about the user data, the image, the version or the kubelet.
    Unjudged,
    InPlace,
    Uncertain,
    Replaces,
}

/// A value that is used in several places takes the greatest.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Visibility {
    /// Nothing says whether it is secret, as of a script.
    Withheld,
    Shown,
    /// It may be a part of a secret.
    Hidden,
    Secret,
}

/// When an entry is compared. The later stages have coarse values, which repeat what the earlier ones say.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Always,
    IfNothingIsCertain,
    IfValuesAreEqual,
    IfTextsAreEqual,
}

#[derive(Clone)]
pub struct Entry {
    /// Its value in each branch of a template, without repeats.
    pub nodes: Vec<Node>,
    pub effect: Effect,
    pub visibility: Visibility,
    pub stage: Stage,
    /// The variable or the file that it belongs to, if it counts only because an expression refers to that.
    pub definition: Option<String>,
    /// The file or the caller that sets it. A new one may be for other nodes.
    pub setter: Option<String>,
}

#[derive(Default)]
pub struct Values {
    pub entries: BTreeMap<String, Entry>,
    /// The definitions and the setters that were looked at, with or without a result.
    pub consulted: BTreeSet<String>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Change {
    pub key: String,
    /// This is `None` if the key is absent. A value that is not shown has a placeholder.
    pub old: Option<Json>,
    pub new: Option<Json>,
    /// What is said in place of the values, if those look alike.
    pub remark: Option<String>,
    pub effect: Effect,
    pub is_secret: bool,
    /// Whether the value is in the stored document, and on neither side in the user data.
    pub is_stored: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Equality {
    Equal,
    /// They are equal unless something that was not read has changed.
    Unread,
    /// They come from different expressions.
    Uncertain,
    Different,
}

/// How the values of two members are compared.
pub struct Comparer<'a> {
    /// What two different expressions count as.
    pub other_expression: Equality,
    pub concealed: [&'a Concealed; 2],
}

#[derive(Default)]
pub struct Comparison {
    /// Each with its key as the entries have it.
    pub changes: Vec<(String, Change)>,
    pub unread: Vec<String>,
}

impl Entry {
    pub fn new(node: Node, effect: Effect, visibility: Visibility) -> Self {
        let visibility = if node.first_secret().is_some() { Visibility::Secret } else { visibility };
        Self { nodes: vec![node], effect, visibility, stage: Stage::Always, definition: None, setter: None }
    }

    pub fn of_text(text: &str, effect: Effect, visibility: Visibility) -> Self {
        Self::new(Node::new_text(text, &Origin::named("")), effect, visibility)
    }

    pub fn at(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }

    /// The outline of each string in it.
    pub fn outlines(&self) -> impl Iterator<Item = String> {
        self.nodes.iter().flat_map(Node::texts).map(Text::outline)
    }
}

impl Values {
    pub fn insert(&mut self, key: String, entry: Entry) {
        let Some(known) = self.entries.get_mut(&key) else { return drop(self.entries.insert(key, entry)) };
        let nothing = Concealed::default();
        let comparer = Comparer { other_expression: Equality::Different, concealed: [&nothing; 2] };
        for node in entry.nodes {
            if known.nodes.iter().all(|it| comparer.equality(it, &node) > Equality::Unread) {
                known.nodes.push(node);
            }
        }
        known.effect = known.effect.max(entry.effect);
        known.visibility = known.visibility.max(entry.visibility);
        known.stage = known.stage.min(entry.stage);
    }

    /// Adds an entry that is a definition of its own, and so counts only if the other side has looked at it too.
    pub fn define(&mut self, key: String, entry: Entry) {
        self.consulted.insert(key.clone());
        self.insert(key.clone(), Entry { definition: Some(key), ..entry });
    }

    fn entry_at(&self, key: &str, stage: Stage) -> Option<&Entry> {
        self.entries.get(key).filter(|entry| entry.stage == stage)
    }
}

impl Change {
    /// A change of a value that is always public.
    pub fn public(key: &str, [old, new]: [Option<String>; 2], effect: Effect) -> Self {
        let (old, new) = (old.map(Json::from), new.map(Json::from));
        Self { key: key.to_owned(), old, new, remark: None, effect, is_secret: false, is_stored: false }
    }

    /// A change of which only `remark` is said.
    pub fn remarked(key: &str, remark: &str, effect: Effect) -> Self {
        Self {
            remark: Some(remark.to_owned()),
            ..Self::public(key, [(); 2].map(|()| Some(WITHHELD.to_owned())), effect)
        }
    }
}

const WITHHELD: &str = "<not shown>";

impl Comparer<'_> {
    /// With `is_context`, a value that one side lacks may be what the other side's expression gives.
    pub fn compare(&self, old: &Values, new: &Values, stage: Stage, is_context: bool) -> Comparison {
        let mut comparison = Comparison::default();
        for key in old.entries.keys().chain(new.entries.keys()).collect::<BTreeSet<_>>() {
            let (before, after) = (old.entry_at(key, stage), new.entry_at(key, stage));
            let effect = match (before, after) {
                (None, None) => continue,
                (Some(before), Some(after)) => match self.of_lists(&before.nodes, &after.nodes) {
                    Equality::Equal => continue,
                    Equality::Unread => {
                        comparison.unread.push(key.clone());
                        continue;
                    }
                    Equality::Uncertain => before.effect.max(after.effect).min(Effect::Uncertain),
                    Equality::Different => before.effect.max(after.effect),
                },
                (Some(only), None) | (None, Some(only)) => {
                    let other = if before.is_some() { new } else { old };
                    let is_new = |name: &Option<String>| name.as_ref().is_some_and(|it| !other.consulted.contains(it));
                    let is_computed = only.outlines().any(|text| outline::is_only_markers(&text));
                    match () {
                        // The expression that refers to it has a change of its own.
                        () if is_new(&only.definition) => continue,
                        () if let Some(setter) = only.setter.as_ref().filter(|_| is_new(&only.setter)) => {
                            let change = match before {
                                Some(_) => {
                                    Change::remarked(setter, "this no longer sets anything for it", Effect::Uncertain)
                                }
                                None => {
                                    Change::public(&format!("{setter}, which is new"), [None, None], Effect::Unjudged)
                                }
                            };
                            if comparison.changes.iter().all(|(_, known)| *known != change) {
                                comparison.changes.push((change.key.clone(), change));
                            }
                            continue;
                        }
                        () if is_context && (is_computed || only.definition.is_some()) => {
                            only.effect.min(Effect::Uncertain)
                        }
                        () => only.effect,
                    }
                }
            };
            comparison.changes.push((key.clone(), self.change(key, [before, after], effect)));
        }
        comparison
    }

    /// `key` as people are shown it.
    pub fn shown_key(&self, key: &str) -> String {
        self.concealed.iter().fold(with_expressions(key), |key, concealed| concealed.mask(&key))
    }

    /// If a value is secret on one side, it may be the same secret on the other, so neither is shown.
    fn change(&self, key: &str, sides: [Option<&Entry>; 2], effect: Effect) -> Change {
        let has = |visibility| sides.iter().flatten().any(|entry| entry.visibility == visibility);
        let is_secret = has(Visibility::Secret);
        let is_withheld = !is_secret && (has(Visibility::Withheld) || has(Visibility::Hidden));
        let shown = |entry: &Entry| {
            let mut values: Vec<Json> = entry.nodes.iter().map(|node| shown(node, is_secret)).collect();
            values.iter_mut().for_each(|json| self.concealed.iter().for_each(|it| it.mask_json(json)));
            match values.len() {
                _ if is_withheld => WITHHELD.into(),
                1 => values.remove(0),
                _ => json!({ "one of": values }),
            }
        };
        let [old, new] = sides.map(|side| side.map(shown));
        let [before, after] = sides.map(|side| side.iter().flat_map(|it| it.outlines()).collect::<Vec<_>>().join("\n"));
        let remark = match () {
            () if old != new => None,
            () if is_withheld => {
                let [before, after] = [before, after].map(|text| base64::decode_text(&text).unwrap_or(text));
                Some(changed_lines(&before, &after))
            }
            () if outline::expressions(&before) != outline::expressions(&after) && effect == Effect::Uncertain => {
                Some("its expression is changed".to_owned())
            }
            () if outline::has_marker(&before) && outline::has_marker(&after) => {
                Some(format!("the text around the {} is changed", if is_secret { "secret" } else { "unread value" }))
            }
            () => Some(format!("the {} is changed", if is_secret { "secret" } else { "value" })),
        };
        Change { key: self.shown_key(key), old, new, remark, effect, is_secret, is_stored: false }
    }

    fn equality(&self, old: &Node, new: &Node) -> Equality {
        match (&old.value, &new.value) {
            (Value::Text(before), Value::Text(after)) => self.of_texts(before, after),
            (Value::Text(text), _) | (_, Value::Text(text)) if outline::is_only_markers(&text.outline()) => {
                self.other_expression
            }
            (Value::List(before), Value::List(after)) => self.of_lists(before, after),
            (Value::Table(before), Value::Table(after)) if before.len() == after.len() => {
                let of_entry = |(key, value)| after.get(key).map_or(Equality::Different, |it| self.equality(value, it));
                before.iter().map(of_entry).max().unwrap_or(Equality::Equal)
            }
            (Value::List(_) | Value::Table(_) | Value::Text(_), _) => Equality::Different,
            _ if old.expose_as_json() == new.expose_as_json() => Equality::Equal,
            _ => Equality::Different,
        }
    }

    fn of_lists(&self, old: &[Node], new: &[Node]) -> Equality {
        if old.len() != new.len() {
            return Equality::Different;
        }
        old.iter().zip(new).map(|(old, new)| self.equality(old, new)).max().unwrap_or(Equality::Equal)
    }

    fn of_texts(&self, old: &Text, new: &Text) -> Equality {
        let [before, after] = [old, new].map(Text::outline);
        // Where base64 has swallowed the markers, the text inside it still has its known parts.
        let decoded = |text: &str| match &outline::expressions(text)[..] {
            [whole] if outline::is_only_markers(text) => {
                base64::decode_text(whole).filter(|it| outline::has_marker(it))
            }
            _ => base64::decode_text(text),
        };
        match (before == after, outline::has_marker(&before)) {
            (true, false) => Equality::Equal,
            (true, true) => Equality::Unread,
            _ if !outline::may_be_equal(&before, &after) => Equality::Different,
            _ => match decoded(&before).zip(decoded(&after)) {
                Some((before, after)) if !outline::may_be_equal(&before, &after) => Equality::Different,
                _ => self.other_expression,
            },
        }
    }
}

fn shown(node: &Node, is_secret: bool) -> Json {
    match &node.value {
        Value::Text(Text::Unknown { sources, .. }) => format!("<from {sources}>").into(),
        Value::Text(Text::Faulty) => "<not known>".into(),
        Value::Text(Text::Public(text)) if !is_secret => with_expressions(text).into(),
        Value::List(items) => items.iter().map(|item| shown(item, is_secret)).collect(),
        Value::Table(table) => table.iter().map(|(key, it)| (with_expressions(key), shown(it, is_secret))).collect(),
        _ if is_secret => "<secret>".into(),
        _ => node.expose_as_json().unwrap_or_default(),
    }
}

/// An outline for people. Only an expression that names a value is shown, since any other may have a secret in it.
fn with_expressions(text: &str) -> String {
    let names_a_value =
        pattern(r"^(\$\{?|\{\{)[~\s-]*(\w+\()*\.?[A-Za-z_]\w*(\.[\w-]+|\[\d+\])*\)*(\s*\|\s*\w+)*[}~\s-]*$");
    outline::replaced(text, |expression| match names_a_value.is_match(expression) {
        true => expression.split_whitespace().collect::<Vec<_>>().join(" "),
        false => "${…}".to_owned(),
    })
}

/// Says how much of a text is changed, and nothing of its content.
fn changed_lines(old: &str, new: &str) -> String {
    let mut surplus: BTreeMap<&str, isize> = BTreeMap::new();
    old.lines().for_each(|line| *surplus.entry(line).or_default() -= 1);
    new.lines().for_each(|line| *surplus.entry(line).or_default() += 1);
    let count = |sign: isize| surplus.values().filter(|it| it.signum() == sign).map(|it| it.unsigned_abs()).sum();
    match (count(1), count(-1)) {
        (added, removed) if added + removed > 0 && (old.contains('\n') || new.contains('\n')) => {
            format!("this is changed, with {} added and {removed} removed", counted(added, "line"))
        }
        _ => "this is changed".to_owned(),
    }
}
