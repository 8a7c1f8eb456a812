//! Tokens for previews, which show a thread's web pages in a sandboxed frame. Such a frame sends neither an API key nor
//! a cookie, so a token in its URL identifies the owner.

use std::time::Duration;

use antler_protocol::Timestamp;
use antler_storage::{Preview, Storage};

use crate::{Result, Token};

/// A token is short-lived, and its owner must be signed in to renew it. So it stops working soon after the owner signs
/// out.
const LIFETIME: Duration = Duration::from_secs(10 * 60);

pub struct Previews<'a>(pub(crate) &'a Storage);

impl Previews<'_> {
    /// Renews `previous` if it is still a valid token for this preview. Otherwise creates a new token.
    pub async fn issue(&self, preview: &Preview, previous: Option<Token>) -> Result<Token> {
        let expires_at = Timestamp::now().plus(LIFETIME);
        if let Some(token) = previous
            && self.0.extend_preview(&token.hash(), preview, expires_at).await?
        {
            return Ok(token);
        }
        let token = Token::generate()?;
        self.0.create_preview(&token.hash(), preview, expires_at).await?;
        Ok(token)
    }

    pub async fn find(&self, token: &Token) -> Result<Option<Preview>> {
        Ok(self.0.preview(&token.hash()).await?)
    }
}
