//! A place in an AWS store as what it is, however its address is spelt.

use std::mem::{Discriminant, discriminant};

use super::{Access, Deadline, StoreOptions, run_concurrently};
use crate::model::source::StoreAddress;

/// Secrets Manager ends an ARN with a hyphen and this many random characters.
const SUFFIX: usize = 6;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StoreId {
    service: Discriminant<StoreAddress>,
    name: String,
    /// The name without what may be the suffix of a secret's ARN.
    stem: Option<String>,
    region: Option<String>,
    account: Account,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Account {
    Number(String),
    /// The account of this profile, or of the default credentials.
    OfProfile(Option<String>),
}

impl StoreId {
    /// All that is known without asking AWS. It is `None` for a store that is not in AWS.
    pub fn of(access: &Access) -> Option<Self> {
        let address = access.address.aws()?;
        let number =
            account_of(&address.id).or_else(|| account_of(access.identity.role_arn.as_deref()?)).map(str::to_owned);
        let in_arn = if address.is_arn() { address.id.split_once(":secret:") } else { None };
        let (name, stem) = match (&access.address, in_arn) {
            (StoreAddress::Ssm(_), _) => {
                let path = address.id.split_once(":parameter/").map_or(&*address.id, |(_, path)| path);
                (path.trim_start_matches('/'), None)
            }
            (_, Some((_, name))) => (name, name.rsplit_once('-').filter(|(_, end)| end.len() == SUFFIX).map(|it| it.0)),
            (_, None) => (&*address.id, None),
        };
        Some(Self {
            service: discriminant(&access.address),
            name: name.to_owned(),
            stem: stem.map(str::to_owned),
            region: address.region.clone(),
            account: number.map_or(Account::OfProfile(access.identity.profile.clone()), Account::Number),
        })
    }

    /// Fills in the region of each store, and asks AWS for each account on which it depends whether two are the same.
    /// What cannot be found out stays open.
    pub fn locate(stores: &[(Access, Self)], deadline: Deadline) -> Vec<Self> {
        let mut regions = std::collections::HashMap::new();
        let mut ids: Vec<Self> = stores.iter().map(|(_, id)| id.clone()).collect();
        for (id, (access, _)) in ids.iter_mut().zip(stores).filter(|(id, _)| id.region.is_none()) {
            let profile = &access.identity.profile;
            let configured =
                || StoreOptions { profile: profile.clone(), ..StoreOptions::default() }.configured_region();
            id.region.clone_from(regions.entry(profile).or_insert_with(configured));
        }
        let mut asked = indexmap::IndexMap::new();
        for (id, (access, _)) in ids.iter().zip(stores).filter(|(id, _)| matches!(id.account, Account::OfProfile(_))) {
            if ids.iter().any(|other| other.account != id.account && other.may_be(id)) {
                asked.entry(id.account.clone()).or_insert((access.clone(), ()));
            }
        }
        let calls = asked.values().cloned().collect();
        let numbers = run_concurrently(calls, deadline, async |clients, address, ()| clients.account(address).await);
        for id in &mut ids {
            if let Some(Ok(number)) = asked.get_index_of(&id.account).and_then(|index| numbers.get(index)) {
                id.account = Account::Number(number.clone());
            }
        }
        ids
    }

    fn has_name_of(&self, other: &Self) -> bool {
        let is_stem_of = |short: &Self, long: &Self| long.stem.as_ref() == Some(&short.name);
        self.service == other.service && (self.name == other.name || is_stem_of(self, other) || is_stem_of(other, self))
    }

    /// Whether the two are the same place, whatever credentials and default region a run has.
    pub fn is(&self, other: &Self) -> bool {
        self.has_name_of(other) && self.region == other.region && self.account == other.account
    }

    /// Whether nothing that is known tells the two apart.
    pub fn may_be(&self, other: &Self) -> bool {
        let has_other_region =
            self.region.as_ref().zip(other.region.as_ref()).is_some_and(|(ours, theirs)| ours != theirs);
        let has_other_account = matches!((&self.account, &other.account), (Account::Number(ours), Account::Number(theirs)) if ours != theirs);
        self.has_name_of(other) && !has_other_region && !has_other_account
    }
}

pub(super) fn account_of(arn: &str) -> Option<&str> {
    arn.strip_prefix("arn:")?.split(':').nth(3)
}
