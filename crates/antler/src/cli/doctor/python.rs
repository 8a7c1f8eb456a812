//! Imports each piece of Python code that `langgraph.json` or `config.yaml` names.

use antler_agent::Services;
use antler_config::AppConfig;
use antler_host::Host;

use super::{Finding, Health};

pub(super) async fn check_config(services: &Services, config: &AppConfig) -> Vec<Finding> {
    let remedy = "Install it in the project's Python environment, or remove it from config.yaml.";
    let warn = |warning| Finding::new("Python", warning, Health::Warning(remedy.into()));
    services.check_python(config).await.into_iter().map(warn).collect()
}

pub(super) async fn check_project(host: &Host) -> Vec<Finding> {
    let project = host.project().clone();
    if !project.is_in_use() {
        return Vec::new();
    }
    let load_report = match host.load().await {
        Ok(report) => report,
        Err(error) => {
            let remedy = "Activate the project's environment, or set ANTLER_PYTHON to its interpreter.";
            return vec![Finding::new("Python", error, Health::Failed(remedy.into()))];
        }
    };
    if let Some(failure) = load_report.failures.get("langgraph") {
        let remedy = format!(
            "Install LangGraph for {}, or set ANTLER_PYTHON to a different interpreter.",
            load_report.python
        );
        return vec![Finding::new("Python", failure, Health::Failed(remedy))];
    }
    let graphs = project
        .graphs
        .into_iter()
        .map(|(id, path)| (format!("graphs.{id}"), path));
    let others = [
        ("auth.path", project.auth),
        ("http.app", project.app),
        ("store.index.embed", project.embed),
    ];
    let others = others
        .into_iter()
        .filter_map(|(entry, path)| Some((entry.to_owned(), path?)));
    let finding = |(entry, path): (String, String)| match load_report.failures.get(&entry) {
        None => Finding::new(entry, format!("{path} imports successfully"), Health::Ok),
        Some(failure) => {
            let traceback_lines = failure.traceback.iter().flat_map(|text| text.lines());
            // The location is the innermost frame that has an absolute path, unlike `File "<frozen importlib...>"`.
            let location = traceback_lines
                .map(str::trim)
                .rfind(|line| line.starts_with("File \"/"));
            let remedy = location.map_or(format!("Correct {path}."), |location| {
                format!("It was raised at: {location}")
            });
            Finding::new(entry, failure, Health::Failed(remedy))
        }
    };
    let python = Finding::new("Python", &load_report.python, Health::Ok);
    [python].into_iter().chain(graphs.chain(others).map(finding)).collect()
}
