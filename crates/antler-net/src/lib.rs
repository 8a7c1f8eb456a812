//! Outgoing HTTP: shared [`Clients`], and which addresses the server may call on a user's behalf.
//!
//! A URL from a user or a model must not lead to this machine or its private network. That takes two checks, since a
//! client resolves only names: [`check_host`] on the URL and on every redirect, and a [`Reach`] as the client's
//! resolver. A proxy resolves names itself, so such a client is built with `no_proxy`.

mod address;
mod clients;
mod host;

pub use address::Reach;
pub use clients::{Clients, NoClient, causes, new_client, within_origin};
pub use host::{NotPublic, check_host};
