//! E-mail addresses. Antler sends no mail, so an address serves only as a user name, and is never verified.

use std::fmt;
use std::str::FromStr;

use crate::AccountError;

const MAX_BYTES: usize = 254;

/// An address in lower case, without surrounding spaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Email(String);

impl Email {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Email {
    type Err = AccountError;

    /// Accepts only the addresses that DeerFlow's web app accepts, because that app fails to load for a user with any
    /// other address.
    fn from_str(text: &str) -> Result<Self, AccountError> {
        let address = text.trim().to_ascii_lowercase();
        let (local_part, domain) = address.split_once('@').ok_or(AccountError::InvalidEmail)?;
        let (_, top_level) = domain.rsplit_once('.').ok_or(AccountError::InvalidEmail)?;
        let is_valid = address.len() <= MAX_BYTES
            && local_part.split('.').all(|segment| is_valid_segment(segment, "_'+-"))
            && !local_part.ends_with('\'')
            && domain
                .split('.')
                .all(|label| is_valid_segment(label, "-") && !label.starts_with('-'))
            && top_level.len() >= 2
            && top_level.bytes().all(|byte| byte.is_ascii_alphabetic());
        if is_valid {
            Ok(Self(address))
        } else {
            Err(AccountError::InvalidEmail)
        }
    }
}

fn is_valid_segment(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}

impl fmt::Display for Email {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_normalised_or_refused() {
        let parse = |text: &str| text.parse::<Email>().ok().map(|email| email.0);
        assert_eq!(
            parse(" A.O'b+x@Mail.Example.com\n").unwrap(),
            "a.o'b+x@mail.example.com"
        );
        for invalid in [
            "",
            "ann",
            "ann@host",
            "@a.com",
            "a@@a.com",
            "a b@a.com",
            "a..b@a.com",
            "a@a.c",
            "a@-a.com",
            "a\0@a.com",
        ] {
            assert_eq!(parse(invalid), None, "{invalid}");
        }
    }
}
