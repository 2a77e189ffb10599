//! What a store holds at the address of a boot document.

#[derive(Clone)]
pub struct StoredDocument {
    pub content: StoredContent,
    /// The spec that published it, if bootdata did.
    pub owner: Option<String>,
    pub arn: String,
    pub key: EncryptionKey,
}

#[derive(Clone)]
pub enum StoredContent {
    /// There is no value. The secret itself may exist.
    Absent,
    Text(String),
    /// A node reads only `SecretString`, so these bytes are of no use.
    Binary,
}

impl StoredContent {
    pub fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Text(text) if text == wanted)
    }
}

#[derive(Clone)]
pub enum EncryptionKey {
    /// The key that AWS manages, which every role in the account may use.
    Default,
    /// The ID, alias or ARN of the customer's own key.
    Custom(String),
    NotVisible,
}

impl EncryptionKey {
    pub fn named(key: Option<&str>) -> Self {
        match key {
            Some(key) if !key.is_empty() && !key.contains("alias/aws/") => Self::Custom(key.to_owned()),
            _ => Self::Default,
        }
    }

    pub fn custom(&self) -> Option<&str> {
        match self {
            Self::Custom(key) => Some(key),
            Self::Default | Self::NotVisible => None,
        }
    }
}
