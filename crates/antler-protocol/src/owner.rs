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
        if self.is_operator() {
            None
        } else {
            Some(self.name().to_owned())
        }
    }

    /// A fixed-length hash of the name, for places where the name may be too long or contain unsafe characters.
    pub fn digest(&self) -> uuid::Uuid {
        uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, self.0.as_bytes())
    }
}
