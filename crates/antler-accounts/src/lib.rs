//! Accounts, passwords and sessions, without HTTP. The server's sign-in routes and `antler users` both call
//! [`Accounts`]. All of its state is in the database, so all nodes of a cluster share it.

mod accounts;
mod email;
mod error;
mod password;
mod previews;
mod rate_limit;
mod sessions;
mod token;

pub use accounts::{Accounts, NewAccount};
pub use antler_storage::{Account, AccountConflict, Preview, PreviewTarget, ProviderUser, SessionUser};
pub use email::Email;
pub use error::{AccountError, Result};
pub use previews::Previews;
pub use sessions::Sessions;
pub use token::{Token, generate_password};
