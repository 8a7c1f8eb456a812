//! An agent server that speaks the LangGraph API, and the same agent without a server.
//!
//! [`Client`] runs the agent in this process, on the configuration and data that `antler serve` would use:
//!
//! ```no_run
//! # async fn example() -> Result<(), antler::Error> {
//! use antler::{Client, Request};
//!
//! let client = Client::new().await?;
//! println!("{}", client.chat(Request::new("Hello!").thread("my-thread")).await?);
//! client.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! [`Builder`] adds a program's own tools, middleware and graphs, which are written with the types in [`agent`], and
//! starts a client or a server that uses them.

#![warn(missing_docs)]

pub mod agent;
mod assembly;
mod builder;
mod cli;
mod client;
mod error;
mod python;

pub use builder::Builder;
pub use client::{Client, Event, Request, Turn};
pub use error::{Error, ErrorKind};
