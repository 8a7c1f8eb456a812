//! The owner and the client on whose behalf a call to a worker is made.

use std::sync::Arc;

use antler_protocol::{Owner, Requester};
use serde::{Deserialize, Serialize};

/// The worker sends a call's scope back with each request to the store or the API that the call makes. The server
/// trusts the scope that it gets back, just as it trusts the worker with the database's address.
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
