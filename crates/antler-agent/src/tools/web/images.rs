//! `image_search`: returns a JSON object, whose `results` frontends show as thumbnails.

use std::sync::{Arc, LazyLock};

use antler_config::ImageVendor;
use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall, text};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Api;
use super::error::Result;
use super::search::{MAX_TITLE_CHARS, Query, http_url};
use super::{brave, duckduckgo};
use crate::tools::lenient;

const DESCRIPTION: &str = "Search the web for images, and get the title and address of each.";
const USAGE_HINT: &str = "To show an image, write ![title](image_url). Its `source_url` is the page to credit.";

pub(super) struct ImageSearch {
    pub(super) vendor: ImageVendor,
    pub(super) api: Api,
    pub(super) max_results: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What the images should show.
    query: String,
    /// How many images you want.
    #[serde(default, deserialize_with = "lenient::optional")]
    max_results: Option<usize>,
}

/// Search filters. Only DuckDuckGo supports them, so they are not offered with other vendors.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Filters {
    /// Small, Medium, Large or Wallpaper.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub(super) size: Option<String>,
    /// photo, clipart, gif, transparent or line.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub(super) type_image: Option<String>,
    /// Square, Tall or Wide.
    #[serde(default, deserialize_with = "lenient::optional")]
    pub(super) layout: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct FilteredArgs {
    #[serde(flatten)]
    args: Args,
    #[serde(flatten)]
    filters: Filters,
}

#[derive(Deserialize)]
pub(super) struct Image {
    pub(super) title: Option<String>,
    pub(super) image: Option<String>,
    pub(super) thumbnail: Option<String>,
    /// The URL of the page that contains the image.
    pub(super) url: Option<String>,
}

impl Image {
    fn describe(self) -> Option<Value> {
        let thumbnail = http_url(self.thumbnail);
        let image = http_url(self.image).or_else(|| thumbnail.clone())?;
        Some(json!({
            "title": text::head(&self.title.unwrap_or_default(), MAX_TITLE_CHARS),
            "image_url": image,
            "thumbnail_url": thumbnail.as_ref().unwrap_or(&image),
            "source_url": http_url(self.url),
        }))
    }
}

impl ImageSearch {
    async fn search(&self, args: &Args, filters: &Filters) -> Result<Value> {
        let query = Query::new(&args.query, args.max_results, self.max_results)?;
        let images = match self.vendor {
            ImageVendor::Brave => brave::images(&self.api, &query).await?,
            ImageVendor::DuckDuckGo => duckduckgo::images(&self.api, &query, filters).await?,
        };
        let results: Vec<_> = images
            .into_iter()
            .filter_map(Image::describe)
            .take(query.count)
            .collect();
        Ok(json!({"query": args.query, "total_results": results.len(), "results": results, "usage_hint": USAGE_HINT}))
    }
}

#[async_trait]
impl Tool for ImageSearch {
    fn spec(&self) -> &Arc<ToolSpec> {
        const NAME: &str = "image_search";
        static PLAIN: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<Args>(NAME, DESCRIPTION));
        static FILTERED: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<FilteredArgs>(NAME, DESCRIPTION));
        match self.vendor {
            ImageVendor::Brave => &PLAIN,
            ImageVendor::DuckDuckGo => &FILTERED,
        }
    }

    fn recovery(&self) -> Recovery {
        Recovery::Repeat
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> std::result::Result<ToolOutput, ToolError> {
        let FilteredArgs { args, filters } = parse_args(call)?;
        let found = self.api.run_tool(self.search(&args, &filters)).await;
        Ok(ToolOutput::text(
            found
                .unwrap_or_else(|error| json!({"error": error, "query": args.query}))
                .to_string(),
        ))
    }
}
