//! The built-in tools, one in each file. `assembly::tools` decides which of them an agent is offered.

mod ask_clarification;
mod human_input;
pub(crate) mod lenient;
mod present_files;
mod result_limit;
pub(crate) mod sandbox;
mod setup_agent;
mod update_agent;
mod view_image;
pub(crate) mod web;
mod write_todos;

pub(crate) use ask_clarification::AskClarification;
pub(crate) use present_files::PresentFiles;
pub(crate) use setup_agent::SetupAgent;
pub(crate) use update_agent::UpdateAgent;
pub(crate) use view_image::ViewImage;
pub(crate) use write_todos::WriteTodos;
