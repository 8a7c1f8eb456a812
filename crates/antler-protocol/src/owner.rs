//! The owner of threads, files and other stored objects.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A user, or the server's operators. An owner's threads, files and other objects are invisible to everyone else.
///
/// The default value represents the operators. While authentication is off, every client is an operator. Otherwise the
/// operators are the admins who use an API key or a bearer token. An admin with an account is a separate owner.
#[derive(Clone, Debug, Default)]
pub struct Owner {
    name: Arc<str>,
    /// The name of the admin who made the request, if known. It labels that admin's usage, and is ignored when owners
    /// are compared.
    admin: Option<Arc<str>>,
}

impl PartialEq for Owner {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Owner {}

impl Hash for Owner {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Owner {
    /// Returns the user with this name, or the operators if `name` is empty.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            admin: None,
        }
    }

    /// Returns the operators' owner, and records that the admin `user` made the request.
    pub fn admin(user: &str) -> Self {
        Self {
            admin: Some(user.into()),
            ..Self::default()
        }
    }

    pub fn admin_name(&self) -> Option<&str> {
        self.admin.as_deref()
    }

    /// The name of the user who made the request, or `(admins)` for an operator whose name is unknown.
    pub fn user_name(&self) -> &str {
        if self.is_operator() {
            self.admin_name().unwrap_or("(admins)")
        } else {
            &self.name
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_operator(&self) -> bool {
        self.name.is_empty()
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
        uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, self.name.as_bytes())
    }
}
