//! Sessions. The browser holds a random token, and the database holds its hash.

use std::time::Duration;

use antler_protocol::Timestamp;
use antler_storage::{SessionUser, Storage};

use crate::{Result, Token};

pub struct Sessions<'a>(pub(crate) &'a Storage);

impl Sessions<'_> {
    pub async fn start(&self, user: &SessionUser, lifetime: Duration) -> Result<Token> {
        let token = Token::generate()?;
        self.0
            .create_session(&token.hash(), user, Timestamp::now().plus(lifetime))
            .await?;
        Ok(token)
    }

    /// Returns the session's user, or `None` if the token is unknown or its session has ended.
    pub async fn user(&self, token: &Token) -> Result<Option<SessionUser>> {
        Ok(self.0.session_user(&token.hash()).await?)
    }

    pub async fn end(&self, token: &Token) -> Result<()> {
        Ok(self.0.delete_session(&token.hash()).await?)
    }
}
