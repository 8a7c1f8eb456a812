//! Pagination and sort order, which all searches share.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How many results a page may hold: 1 to 1000.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "u32")]
pub struct Limit(u32);

impl Limit {
    pub const ONE: Self = Self(1);
    pub const MAX: Self = Self(1000);

    pub fn get(self) -> usize {
        self.0 as usize
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self(10)
    }
}

impl TryFrom<u32> for Limit {
    type Error = String;

    fn try_from(limit: u32) -> Result<Self, String> {
        match limit {
            1..=1000 => Ok(Self(limit)),
            _ => Err(format!("must be from 1 to {}, not {limit}", Self::MAX.0)),
        }
    }
}

impl utoipa::PartialSchema for Limit {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let integer = utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::Integer);
        integer.minimum(Some(1)).maximum(Some(Self::MAX.0)).into()
    }
}

impl ToSchema for Limit {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SortOrder {
    Asc,
    #[default]
    Desc,
}

/// The range of results that a request asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Page {
    pub limit: Limit,
    pub offset: u32,
}

impl Page {
    /// How many results to fetch: one more than the page holds, so that the extra result shows whether another page
    /// follows.
    pub fn fetch_count(self) -> usize {
        self.limit.get() + 1
    }

    /// Truncates [`Self::fetch_count`] results to the page, and returns the offset of the next page if there is one.
    pub fn trim<T>(self, results: &mut Vec<T>) -> Option<usize> {
        let more = results.len() > self.limit.get();
        results.truncate(self.limit.get());
        if more {
            Some(self.offset as usize + self.limit.get())
        } else {
            None
        }
    }
}
