//! Prompts the user to approve, reject or edit the tool calls that wait for approval.

use antler_protocol::JsonObject;
use anyhow::Result;
use serde_json::{Value, json};

use super::keyboard::{Input, Keyboard};
use super::screen::Screen;

/// Asks the user about `interrupt`, and returns the value to resume with. Returns `None` if the user presses Ctrl-C or
/// Ctrl-D.
pub(super) fn ask(interrupt: &Value, keyboard: &mut Keyboard, screen: &mut Screen) -> Result<Option<Value>> {
    if let Some(error) = interrupt["error"].as_str() {
        screen.failure(error)?;
    }
    let Some(actions) = interrupt["action_requests"].as_array() else {
        screen.question(&format!("The agent asks: {interrupt:#}"))?;
        let Input::Line(line) = keyboard.read("Answer: ", "")? else {
            return Ok(None);
        };
        return Ok(Some(serde_json::from_str(&line).unwrap_or(line.into())));
    };
    let mut decisions = Vec::new();
    for action in actions {
        let Some(decision) = decide(action, keyboard, screen)? else {
            return Ok(None);
        };
        decisions.push(decision);
    }
    Ok(Some(json!({"decisions": decisions})))
}

fn decide(action: &Value, keyboard: &mut Keyboard, screen: &mut Screen) -> Result<Option<Value>> {
    let name = &action["name"];
    let args = &action["args"];
    // The arguments are never truncated, because the omitted part could be the dangerous one.
    screen.question(&format!("The agent wants to run {name} with {args:#}"))?;
    loop {
        let Input::Line(choice) = keyboard.read("Allow it? [y]es, [n]o, [e]dit: ", "")? else {
            return Ok(None);
        };
        match choice.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some(json!({"type": "approve"}))),
            "n" | "no" => {
                let Input::Line(reason) = keyboard.read("Why not (optional)? ", "")? else {
                    continue;
                };
                return Ok(Some(json!({"type": "reject", "message": reason})));
            }
            "e" | "edit" => {
                let Input::Line(edited) = keyboard.read("Arguments: ", &args.to_string())? else {
                    continue;
                };
                match serde_json::from_str::<JsonObject>(&edited) {
                    Ok(args) => {
                        return Ok(Some(
                            json!({"type": "edit", "edited_action": {"name": name, "args": args}}),
                        ));
                    }
                    Err(error) => screen.failure(&format!("the arguments must be a JSON object: {error}"))?,
                }
            }
            _ => {}
        }
    }
}
