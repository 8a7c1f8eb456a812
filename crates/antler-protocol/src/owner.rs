//! The owner of threads, files and other stored objects.

use std::sync::Arc;

/// A user, or the server's operators. An owner's threads, files and other objects are invisible to everyone else.
///
/// The default value is the operators: all clients while authentication is off, and the admins when it is on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner(Arc<str>);

impl Owner {
    /// Returns the user with this name, or the operators if `name` is empty.
    pub fn named(name: &str) -> Self {
        Self(name.into())
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn is_operator(&self) -> bool {
        self.0.is_empty()
    }

    /// The `user_id` that the API reports, which is `None` for the operators.
    pub fn user_id(&self) -> Option<String> {
        if self.is_operator() { None } else { Some(self.name().to_owned()) }
    }

    /// A fixed-length hash of the name, for places where the name may be too long or contain unsafe characters.
    pub fn digest(&self) -> uuid::Uuid {
        uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, self.0.as_bytes())
    }

    /// A name for the user's folder: their own if it is plain, and otherwise one derived from it. Plain names are lower
    /// case, since some file systems would take `Ann` for `ann`.
    pub fn folder_name(&self) -> Option<String> {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'-' | b'_');
        match self.name() {
            "" => None,
            name if name.len() <= 64 && name.bytes().all(is_plain) => Some(name.to_owned()),
            _ => Some(format!("+{}", self.digest())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_path() {
        assert_eq!(Owner::default().folder_name(), None);
        assert_eq!(Owner::named("user-1").folder_name().as_deref(), Some("user-1"));
        for odd in ["..", "a/b", "User", "oidc|42", &"x".repeat(300)] {
            let folder = Owner::named(odd).folder_name().unwrap();
            assert!(folder.starts_with('+') && folder[1..].parse::<uuid::Uuid>().is_ok(), "{folder}");
        }
    }
}
