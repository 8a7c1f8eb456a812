//! Tests a graph that panics, which no HTTP request can cause.

use std::collections::{BTreeMap, HashMap};
use std::panic::panic_any;
use std::sync::Arc;
use std::time::Duration;

use antler_config::{AppConfig, Environment, LiveConfig, Project};
use antler_graph::{Context, Graph, GraphError, GraphFactory, GraphSchema, Next, RunConfig, StateSchema, Step};
use antler_protocol::{RunError, RunStatus, State, ThreadId, ThreadStatus};
use antler_sandbox::{Confinement, Sandbox, SandboxOptions};
use antler_storage::Storage;
use async_trait::async_trait;
use serde_json::{Value, from_value, json};
use tokio::time::timeout;

use crate::{Runtime, RuntimeSettings, StoreSettings, ThreadExpiry, ThreadSpec, Webhooks};

struct Factory(GraphSchema);

/// A graph that panics at the stage that the run option `panics` names. With `twice`, a step panics with
/// [`PanicsOnDrop`], which causes a second panic.
struct PanickingGraph(Value);

/// A panic payload that panics again when the runtime drops it, which happens outside the graph.
struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("while the run ends");
    }
}

impl PanickingGraph {
    fn panic_if_at(&self, stage: &str) {
        assert_ne!(self.0, stage);
    }
}

#[async_trait]
impl GraphFactory for Factory {
    fn graph_schema(&self) -> &GraphSchema {
        &self.0
    }

    async fn build(&self, config: &RunConfig) -> Result<Box<dyn Graph>, GraphError> {
        let graph = PanickingGraph(config.options()["panics"].clone());
        graph.panic_if_at("build");
        Ok(Box::new(graph))
    }
}

#[async_trait]
impl Graph for PanickingGraph {
    async fn begin(&self, _: &State, _: &Context) -> Result<Step, GraphError> {
        self.panic_if_at("begin");
        Ok(Step {
            writes: Vec::new(),
            next: Next::Node("work".into()),
        })
    }

    async fn step(&self, _: &str, _: &State, _: &Context) -> Result<Step, GraphError> {
        self.panic_if_at("step");
        if self.0 == "twice" {
            panic_any(PanicsOnDrop);
        }
        Ok(Step {
            writes: Vec::new(),
            next: Next::End,
        })
    }
}

async fn start(home: &std::path::Path) -> Runtime {
    let project = Project::load(None, Environment::empty(home)).unwrap();
    let graph_schema = GraphSchema {
        state: StateSchema::default(),
        options_schema: json!({}),
        edges: Vec::new(),
        route: |_, _| Next::End,
    };
    let folders = SandboxOptions {
        home: home.into(),
        toolbox_dir: home.join("toolbox"),
        skills_dir: home.join("skills"),
        skills_container_path: "/skills".into(),
    };
    let settings = RuntimeSettings {
        config: Arc::new(LiveConfig::new(AppConfig::from_yaml("", project.env).unwrap())),
        graphs: BTreeMap::from([(
            "fragile".to_owned(),
            crate::ServedGraph {
                executor: crate::Executor::Native(Arc::new(Factory(graph_schema))),
                description: None,
            },
        )]),
        host: antler_host::Host::new(project.python),
        job_handlers: HashMap::new(),
        models: Default::default(),
        sandbox: Sandbox::with_confinement(
            folders,
            Confinement::None {
                reason: "no command runs".into(),
            },
        ),
        thread_expiry: ThreadExpiry::default(),
        store: StoreSettings { ttl: None, index: None },
        webhooks: Arc::new(Webhooks::new(project.webhooks).unwrap()),
    };
    Runtime::start(Storage::open_sqlite(&home.join("antler.db")).await.unwrap(), settings)
}

/// Executes one run, and returns its error, its status and its thread's status.
async fn run_once(runtime: &Runtime, thread_id: ThreadId, panics: &str) -> (Option<RunError>, RunStatus, ThreadStatus) {
    let request = json!({
        "assistant_id": "fragile", "input": {"messages": "hello"}, "context": {"panics": panics},
        "multitask_strategy": "reject",
    });
    let subscription = runtime
        .runs()
        .start(Some(thread_id), from_value(request).unwrap(), None)
        .await
        .unwrap();
    let result = timeout(Duration::from_secs(30), subscription.result())
        .await
        .expect("the run never ended")
        .unwrap();
    let run = runtime.runs().get(thread_id, subscription.run().run_id).await.unwrap();
    (
        result.err(),
        run.status,
        runtime.threads().get(thread_id).await.unwrap().status,
    )
}

#[tokio::test]
async fn a_panic_fails_its_run_and_leaves_the_thread_usable() {
    let home = tempfile::tempdir().unwrap();
    let runtime = start(home.path()).await;
    let thread_id = runtime.threads().create(ThreadSpec::default()).await.unwrap().thread_id;
    for stage in ["build", "begin", "step", "twice"] {
        let (error, run, thread) = run_once(&runtime, thread_id, stage).await;
        assert!(error.unwrap().to_string().contains("panicked"), "{stage}");
        assert_eq!((run, thread), (RunStatus::Error, ThreadStatus::Error), "{stage}");
        assert!(matches!(
            run_once(&runtime, thread_id, "never").await,
            (None, RunStatus::Success, ThreadStatus::Idle)
        ));
    }
    runtime.shutdown(async {}).await;
}
