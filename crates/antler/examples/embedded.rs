//! The agent in this process, with a tool of our own: `cargo run --example embedded -- "What is 2 + 40?"`

use antler::agent::tool;
use antler::{Builder, Event, Request};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Sum {
    /// The whole numbers to add up.
    numbers: Vec<i64>,
}

async fn add(Sum { numbers }: Sum) -> Result<String, &'static str> {
    let sum = numbers
        .into_iter()
        .try_fold(0, i64::checked_add)
        .ok_or("the sum is too large")?;
    Ok(sum.to_string())
}

#[tokio::main]
async fn main() -> Result<(), antler::Error> {
    let question = std::env::args().nth(1).unwrap_or("What is 2 + 40?".into());
    let client = Builder::new()
        .tool(tool("add", "Add numbers exactly.", add))
        .client()
        .await?;

    let mut turn = client.stream(Request::new(question).thread("sums")).await?;
    while let Some(event) = turn.next().await? {
        match event {
            Event::Token(text) => print!("{text}"),
            Event::ToolResult { name, text, .. } => println!("[{name}: {text}]"),
            Event::End => println!(),
            _ => {}
        }
    }
    client.close().await;
    Ok(())
}
