//! Saved assistants and their versions.

use std::future::ready;

use antler_protocol::{
    Assistant, AssistantFilter, AssistantId, AssistantPatch, IfExists, JsonObject, Owner, Page, Timestamp, json,
};
use futures::{FutureExt, StreamExt, TryStreamExt};

use crate::database::Connection;
use crate::scan::page_of_matches;
use crate::sql::{Row, Sql, Target};
use crate::{Result, Storage, StorageError};

impl Storage {
    pub async fn create_assistant(&self, assistant: Assistant, if_exists: IfExists) -> Result<Assistant> {
        self.write_locked(assistant.assistant_id.0, move |db, owner| {
            async move {
                let id = assistant.assistant_id;
                let insert = Sql::new(
                    "INSERT INTO assistants (assistant_id, created_at, updated_at, version, owner) VALUES ($1, $2, $2, $3, $4)
                     ON CONFLICT DO NOTHING",
                );
                let insert = insert.bind(id.0).bind(assistant.created_at).bind(assistant.version);
                let conflict = || StorageError::Conflict(format!("Assistant with ID {id} already exists"));
                let inserted = insert.bind(owner).execute(&mut *db).await? > 0;
                if inserted {
                    insert_version(db, &assistant).await?;
                    return Ok(assistant);
                }
                match if_exists {
                    IfExists::Raise => Err(conflict()),
                    IfExists::DoNothing => find(db, owner, id).await?.ok_or_else(conflict),
                }
            }
            .boxed()
        })
        .await
    }

    pub async fn assistant(&self, assistant_id: AssistantId) -> Result<Assistant> {
        get(self, &self.owner, assistant_id).await
    }

    /// Returns all matching assistants, unordered.
    pub async fn assistants(&self, filter: &AssistantFilter) -> Result<Vec<Assistant>> {
        let select =
            Sql::new("SELECT * FROM assistants JOIN assistant_versions USING (assistant_id, version) WHERE owner = $1");
        let all = select.bind(&self.owner).rows(self).map(|row| read(row?));
        all.try_filter(|assistant| ready(filter.matches(assistant)))
            .try_collect()
            .await
    }

    /// Applies `patch` to the current version, saves the result under the next version number, and makes that current.
    pub async fn update_assistant(&self, assistant_id: AssistantId, patch: AssistantPatch) -> Result<Assistant> {
        self.write_locked(assistant_id.0, move |db, owner| {
            async move {
                let mut assistant = get(&mut *db, owner, assistant_id).await?;
                let next = Sql::new("SELECT max(version) + 1 AS next FROM assistant_versions WHERE assistant_id = $1");
                assistant.version = next.bind(assistant_id.0).one(&mut *db).await?.unsigned("next")?;
                assistant.updated_at = Timestamp::now();
                assistant.apply(patch);
                insert_version(db, &assistant).await?;
                set_current_version(db, owner, assistant_id, assistant.version).await
            }
            .boxed()
        })
        .await
    }

    pub async fn use_assistant_version(&self, assistant_id: AssistantId, version: u32) -> Result<Assistant> {
        self.write_locked(assistant_id.0, move |db, owner| {
            set_current_version(db, owner, assistant_id, version).boxed()
        })
        .await
    }

    /// Returns up to [`Page::fetch_count`] versions whose metadata matches, newest first. A version's `created_at` and
    /// `updated_at` are both the time at which it was saved.
    pub async fn assistant_versions(
        &self,
        assistant_id: AssistantId,
        metadata: &JsonObject,
        page: Page,
    ) -> Result<Vec<Assistant>> {
        self.assistant(assistant_id).await?;
        let select = Sql::new(
            "SELECT *, saved_at AS created_at, saved_at AS updated_at FROM assistant_versions
             WHERE assistant_id = $1 ORDER BY version DESC",
        );
        let versions = select.bind(assistant_id.0).rows(self).map(|row| read(row?));
        let matches = |version: &Assistant| json::contains(&version.metadata, metadata);
        page_of_matches(versions, matches, page.offset as usize, page.fetch_count()).await
    }

    /// Deletes an assistant with its versions and crons.
    pub async fn delete_assistant(&self, assistant_id: AssistantId) -> Result<()> {
        self.write_locked(assistant_id.0, move |db, owner| {
            async move {
                let delete = Sql::new("DELETE FROM assistants WHERE assistant_id = $1 AND owner = $2");
                match delete.bind(assistant_id.0).bind(owner).execute(db).await? {
                    0 => Err(StorageError::not_found("Assistant", assistant_id)),
                    _ => Ok(()),
                }
            }
            .boxed()
        })
        .await
    }
}

async fn get(db: impl Into<Target<'_>>, owner: &Owner, assistant_id: AssistantId) -> Result<Assistant> {
    find(db, owner, assistant_id)
        .await?
        .ok_or_else(|| StorageError::not_found("Assistant", assistant_id))
}

async fn find(db: impl Into<Target<'_>>, owner: &Owner, assistant_id: AssistantId) -> Result<Option<Assistant>> {
    let select = Sql::new(
        "SELECT * FROM assistants JOIN assistant_versions USING (assistant_id, version)
         WHERE assistant_id = $1 AND owner = $2",
    );
    select
        .bind(assistant_id.0)
        .bind(owner)
        .optional(db)
        .await?
        .map(read)
        .transpose()
}

async fn insert_version(db: &mut Connection, assistant: &Assistant) -> Result<()> {
    Sql::new(
        "INSERT INTO assistant_versions (assistant_id, version, saved_at, graph_id, name, description, metadata, config, context)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
    )
    .bind(assistant.assistant_id.0)
    .bind(assistant.version)
    .bind(assistant.updated_at)
    .bind(assistant.graph_id.as_str())
    .bind(assistant.name.as_str())
    .bind(assistant.description.as_deref())
    .bind(json::to_text(&assistant.metadata))
    .bind(json::to_text(&assistant.config))
    .bind(json::to_text(&assistant.context))
    .execute(db)
    .await?;
    Ok(())
}

async fn set_current_version(
    db: &mut Connection,
    owner: &Owner,
    assistant_id: AssistantId,
    version: u32,
) -> Result<Assistant> {
    let set = Sql::new(
        "UPDATE assistants SET version = $2, updated_at = $3
         WHERE assistant_id = $1 AND owner = $4
           AND EXISTS (SELECT 1 FROM assistant_versions WHERE assistant_id = $1 AND version = $2)",
    );
    let set = set
        .bind(assistant_id.0)
        .bind(version)
        .bind(Timestamp::now())
        .bind(owner);
    match set.execute(&mut *db).await? {
        0 => Err(StorageError::NotFound(format!(
            "Version {version} of assistant {assistant_id}"
        ))),
        _ => get(db, owner, assistant_id).await,
    }
}

fn read(row: Row) -> Result<Assistant> {
    Ok(Assistant {
        assistant_id: row.id("assistant_id", AssistantId)?,
        graph_id: row.text("graph_id")?.into(),
        name: row.text("name")?.into(),
        description: row.text_or_null("description")?.map(String::from),
        config: row.json("config")?,
        context: row.json("context")?,
        metadata: row.json("metadata")?,
        version: row.unsigned("version")?,
        created_at: row.time("created_at")?,
        updated_at: row.time("updated_at")?,
    })
}
