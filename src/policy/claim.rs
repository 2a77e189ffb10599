//! What can be said of one condition, and how that adds up over the branches and the parts of user data.

use crate::source::Origin;

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    NotApplicable,
    Pass,
    Undecided,
    Fail,
}

/// What a verdict rests on.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Basis {
    /// Something that the user data states.
    UserData,
    /// What holds because the user data says nothing.
    Default,
    /// The image guarantees it, and no setting changes it.
    Image,
    RunningNode,
    /// A person has to review it.
    Manual,
}

#[derive(Clone)]
pub struct Claim {
    pub verdict: Verdict,
    pub basis: Basis,
    /// The line that decides it.
    pub place: Option<Origin>,
    /// Why it is no pass.
    pub detail: String,
}

/// Something that cannot be seen, and that may change the node.
#[derive(Clone)]
pub struct Doubt {
    place: Option<Origin>,
    reason: String,
    /// Whether it may replace what the user data states, and not only add to that.
    overrides: bool,
}

impl Doubt {
    pub fn may_add(place: Option<&Origin>, reason: impl Into<String>) -> Self {
        Self { place: place.cloned(), reason: reason.into(), overrides: false }
    }

    pub fn may_override(place: Option<&Origin>, reason: impl Into<String>) -> Self {
        Self { overrides: true, ..Self::may_add(place, reason) }
    }

    pub(super) fn without_override(self) -> Self {
        Self { overrides: false, ..self }
    }

    pub(super) fn as_claim(&self) -> Claim {
        let basis = if self.overrides { Basis::UserData } else { Basis::Default };
        Claim { verdict: Verdict::Undecided, basis, place: self.place.clone(), detail: self.reason.clone() }
    }
}

impl Claim {
    pub fn new(verdict: Verdict, basis: Basis, detail: impl Into<String>) -> Self {
        Self { verdict, basis, place: None, detail: detail.into() }
    }

    pub fn not_applicable() -> Self {
        Self::new(Verdict::NotApplicable, Basis::Default, "")
    }

    /// `place` is the line that states it, unless it holds by default.
    pub fn pass(place: Option<&Origin>) -> Self {
        Self::stated_at(place, Verdict::Pass, String::new())
    }

    pub fn fail(place: Option<&Origin>, detail: String) -> Self {
        Self::stated_at(place, Verdict::Fail, detail)
    }

    pub fn undecided(place: Option<&Origin>, detail: String) -> Self {
        Self::stated_at(place, Verdict::Undecided, detail)
    }

    fn stated_at(place: Option<&Origin>, verdict: Verdict, detail: String) -> Self {
        let basis = if place.is_some() { Basis::UserData } else { Basis::Default };
        Self { verdict, basis, place: place.cloned(), detail }
    }

    /// Shows it at a line that has a part in it, although it rests on what is missing.
    pub fn shown_at(self, place: Option<&Origin>) -> Self {
        Self { place: place.cloned().or(self.place), ..self }
    }

    /// Keeps it only if none of `doubts` could make it untrue. A line that breaks a rule does so in any case.
    pub fn despite<'a>(self, doubts: impl IntoIterator<Item = &'a Doubt>) -> Self {
        let is_stated = match (self.basis, self.verdict) {
            (Basis::UserData, Verdict::Pass) => true,
            (Basis::Default, Verdict::Pass | Verdict::Fail | Verdict::Undecided) => false,
            _ => return self,
        };
        let strongest = doubts.into_iter().filter(|it| it.overrides || !is_stated).min_by_key(|it| !it.overrides);
        strongest.map_or(self, Doubt::as_claim)
    }

    /// The node has one of `claims`, and which is not known.
    pub fn of_alternatives(claims: impl IntoIterator<Item = Self>) -> Self {
        let either = |one: Self, other: Self| {
            let (worse, better) = if other.rank() > one.rank() { (other, one) } else { (one, other) };
            if worse.verdict == Verdict::Fail && better.verdict != Verdict::Fail {
                let detail = format!("in some of the cases that cannot be told apart here, {}", worse.detail);
                return Self { verdict: Verdict::Undecided, detail, ..worse };
            }
            // What only one of them states leaves room for another part.
            if better.verdict == worse.verdict && better.basis == Basis::Default && worse.verdict == Verdict::Pass {
                return better;
            }
            worse
        };
        claims.into_iter().reduce(either).unwrap_or_else(Self::not_applicable)
    }

    /// The node gets all of the parts that `claims` are about, so what one states counts for all.
    pub fn of_parts(claims: impl IntoIterator<Item = Self>) -> Self {
        let weight = |claim: &Self| {
            let is_open = claim.basis != Basis::UserData && claim.verdict == Verdict::Undecided;
            (claim.verdict != Verdict::NotApplicable, claim.basis == Basis::UserData, is_open, claim.verdict)
        };
        claims.into_iter().max_by_key(weight).unwrap_or_else(Self::not_applicable)
    }

    /// Its verdict, and then whether a line can be shown for it.
    pub fn rank(&self) -> (Verdict, bool) {
        (self.verdict, self.basis == Basis::UserData)
    }
}
