//! Random secrets, and values derived from them.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::{AccountError, Result};

/// A password of this length has 120 random bits, and is short enough to type.
const GENERATED_PASSWORD_CHARS: usize = 20;

/// A secret of 256 bits, as text that is safe in a cookie or a URL. It has no `Debug`, so that it is not logged.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn generate() -> Result<Self> {
        Ok(Self(BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>()?)))
    }

    /// Wraps the text of a token that a client sent. The text is not validated.
    pub fn from_client(text: &str) -> Self {
        Self(text.to_owned())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The token's SHA-256 in base64url, which is also how PKCE turns a verifier into its challenge.
    pub fn hash(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&self.0))
    }

    /// A value that only a holder of the token can compute, and that reveals neither the token nor the values for
    /// other purposes.
    pub fn derive(&self, purpose: &str) -> String {
        Self(format!("{purpose}:{}", self.0)).hash()
    }
}

/// Generates a random password, for an admin to give to a user.
pub fn generate_password() -> Result<String> {
    Ok(Token::generate()?.expose()[..GENERATED_PASSWORD_CHARS].to_owned())
}

pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(AccountError::internal)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_challenge_of_rfc_7636() {
        let verifier = Token::from_client("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk");
        assert_eq!(verifier.hash(), "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
    }
}
