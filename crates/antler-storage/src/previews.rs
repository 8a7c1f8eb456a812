//! Permissions to preview what the agent made. They are stored, so that every node of a cluster honours them.

use antler_protocol::{Owner, ThreadId, Timestamp, json};
use serde::{Deserialize, Serialize};

use crate::sql::Sql;
use crate::{Result, Storage};

pub struct Preview {
    pub owner: Owner,
    pub thread_id: ThreadId,
    pub target: PreviewTarget,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PreviewTarget {
    /// The thread's files. The value is the folder of the previewed page, in which a URL such as `/style.css` is looked
    /// up.
    Folder(String),
    /// The server that listens on this port in the thread's sandbox.
    Port(u16),
}

impl Storage {
    /// Stores a preview, and deletes those that have expired.
    pub async fn create_preview(&self, token_hash: &str, preview: &Preview, expires_at: Timestamp) -> Result<()> {
        let delete_expired = Sql::new("DELETE FROM previews WHERE expires_at <= $1").bind(Timestamp::now());
        self.write_one(delete_expired).await?;
        let insert = Sql::new("INSERT INTO previews VALUES ($1, $2, $3, $4, $5)");
        self.write_one(bind_row(insert, token_hash, preview, expires_at))
            .await
            .map(drop)
    }

    /// Extends a preview until `expires_at`. Returns false if the token is unknown, has expired or belongs to a
    /// different preview.
    pub async fn extend_preview(&self, token_hash: &str, preview: &Preview, expires_at: Timestamp) -> Result<bool> {
        let update = Sql::new(
            "UPDATE previews SET expires_at = $5
             WHERE token_hash = $1 AND thread_id = $2 AND owner = $3 AND target = $4 AND expires_at > $6",
        );
        let update = bind_row(update, token_hash, preview, expires_at).bind(Timestamp::now());
        Ok(self.write_one(update).await? > 0)
    }

    /// Looks up a preview by its token. Returns `None` if it does not exist or has expired.
    pub async fn preview(&self, token_hash: &str) -> Result<Option<Preview>> {
        let select = Sql::new("SELECT * FROM previews WHERE token_hash = $1 AND expires_at > $2");
        let Some(row) = select.bind(token_hash).bind(Timestamp::now()).optional(self).await? else {
            return Ok(None);
        };
        Ok(Some(Preview {
            owner: row.owner()?,
            thread_id: row.id("thread_id", ThreadId)?,
            target: row.json("target")?,
        }))
    }
}

fn bind_row(statement: Sql, token_hash: &str, preview: &Preview, expires_at: Timestamp) -> Sql {
    statement
        .bind(token_hash)
        .bind(preview.thread_id.0)
        .bind(&preview.owner)
        .bind(json::to_text(&preview.target))
        .bind(expires_at)
}
