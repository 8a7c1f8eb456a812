//! The owner and the client on whose behalf a call to a worker is made.

use std::sync::Arc;

use antler_protocol::{Owner, Requester};
use serde::{Deserialize, Serialize};

/// When a call's Python code uses the store or the API, the worker sends the call's scope back with the request. The
/// server does not verify it, because the worker is already trusted: it even has the database's address.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scope {
    owner: String,
    pub requester: Option<Arc<Requester>>,
}

impl Scope {
    pub fn new(owner: &Owner, requester: Option<Arc<Requester>>) -> Self {
        Self {
            owner: owner.name().to_owned(),
            requester,
        }
    }

    pub fn owner(&self) -> Owner {
        Owner::named(&self.owner)
    }
}
