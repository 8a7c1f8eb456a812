//! Outgoing HTTP: shared [`Clients`], and which addresses the server may call on a user's behalf.
//!
//! A URL from a user or a model must not lead to this machine or its private network. That requires two checks, since a
//! client does not pass IP literals to its resolver: [`check_host`] on the URL and on every redirect, and an
//! [`AddressPolicy`] as the client's resolver. Such a client ignores the environment's proxy, which would resolve names
//! unchecked; [`get_through_proxy`] makes both checks for a request that must use a proxy.

mod address;
mod clients;
mod host;
mod proxy;

pub use address::AddressPolicy;
pub use clients::{ClientBuildError, Clients, error_chain, new_client, same_origin_redirects};
pub use host::{LookupError, NotPublic, check_host};
pub use proxy::{ProxyError, get_through_proxy};
