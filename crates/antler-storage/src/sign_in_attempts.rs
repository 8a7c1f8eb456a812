//! Counters of attempts to sign in. They are in the database so that a cluster allows no more guesses than one node.

use antler_protocol::Timestamp;

use crate::sql::Sql;
use crate::{Result, Storage};

impl Storage {
    /// Adds one to `counter`, and returns its value and when it expires. A new counter expires at `expires_at`.
    pub async fn count_sign_in_attempt(&self, counter: &str, expires_at: Timestamp) -> Result<(u64, Timestamp)> {
        let delete_expired = Sql::new("DELETE FROM sign_in_attempts WHERE expires_at <= $1").bind(Timestamp::now());
        self.write_one(delete_expired).await?;
        let increment = Sql::new(
            "INSERT INTO sign_in_attempts VALUES ($1, 1, $2)
             ON CONFLICT (counter) DO UPDATE SET attempts = sign_in_attempts.attempts + 1 RETURNING *",
        );
        let row = self.write_returning(increment.bind(counter).bind(expires_at)).await?;
        let row = row.ok_or(sqlx::Error::RowNotFound)?;
        Ok((row.unsigned("attempts")?, row.time("expires_at")?))
    }

    /// Subtracts one from `counter`, unless it is zero.
    pub async fn decrement_sign_in_attempts(&self, counter: &str) -> Result<()> {
        let decrement =
            Sql::new("UPDATE sign_in_attempts SET attempts = attempts - 1 WHERE counter = $1 AND attempts > 0");
        self.write_one(decrement.bind(counter)).await.map(drop)
    }

    pub async fn clear_sign_in_attempts(&self, counter: &str) -> Result<()> {
        let delete = Sql::new("DELETE FROM sign_in_attempts WHERE counter = $1").bind(counter);
        self.write_one(delete).await.map(drop)
    }
}
