//! Access to a thread's files: its uploads, and whatever the agent wrote.

use std::fmt::Display;

use antler_protocol::ThreadId;
use antler_sandbox::Workspace;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Gateway;
use crate::error::Result;

const PATH_ENCODE_SET: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

/// The folders of one thread, without the skills and mounts that the agent also sees.
pub struct ThreadFolder<'a> {
    pub(crate) gateway: &'a Gateway,
    pub(crate) files: Workspace,
    /// The id as the client wrote it, for use in URLs.
    thread_id: String,
}

impl Gateway {
    /// The thread need not exist: frontends upload files before they create it.
    pub fn thread_folder(&self, thread_id: &str) -> Result<ThreadFolder<'_>> {
        // A UUID can be written in several ways, but runs always use the folder of its canonical form.
        let folder_name = thread_id
            .parse::<ThreadId>()
            .map_or_else(|_| thread_id.to_owned(), |id| id.to_string());
        let files = self.services.sandbox().thread(&folder_name)?.user_data_only();
        Ok(ThreadFolder {
            gateway: self,
            files,
            thread_id: thread_id.to_owned(),
        })
    }
}

impl ThreadFolder<'_> {
    pub fn files(&self) -> &Workspace {
        &self.files
    }

    /// The URL path from which a server serves the file that the agent sees at `virtual_path`.
    pub(crate) fn artifact_url(&self, virtual_path: &str) -> String {
        format!("/api/threads/{}/artifacts{}", self.thread_id, encode_path(virtual_path))
    }
}

/// Percent-encodes a file's path or name, and keeps its slashes.
pub fn encode_path(path: &str) -> impl Display {
    utf8_percent_encode(path, PATH_ENCODE_SET)
}
