//! Identifiers. Each is a UUID newtype, so that one kind of id cannot be passed as another.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        pub struct $name(pub uuid::Uuid);

        impl $name {
            /// Generates a UUIDv7, so later ids sort after earlier ones, also as text.
            pub fn generate() -> Self {
                Self(uuid::Uuid::now_v7())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

id!(
    /// Identifies a thread, which is one conversation.
    ThreadId
);
id!(
    /// Identifies a run, which is one execution of a graph on a thread.
    RunId
);
id!(
    /// Identifies a checkpoint, which is one state in a thread's history.
    CheckpointId
);
id!(
    /// Identifies an assistant, which is a graph with saved options.
    AssistantId
);
id!(
    /// Identifies a cron, which starts runs on a schedule.
    CronId
);

impl AssistantId {
    /// The UUID namespace from which LangGraph servers derive the ids of built-in assistants. It must match theirs,
    /// because clients store those ids.
    const GRAPH_NAMESPACE: uuid::Uuid = uuid::uuid!("6ba7b821-9dad-11d1-80b4-00c04fd430c8");

    /// Returns the id of a graph's default assistant.
    pub fn for_graph(graph_id: &str) -> Self {
        Self(uuid::Uuid::new_v5(&Self::GRAPH_NAMESPACE, graph_id.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_assistant_has_the_id_that_clients_know() {
        assert_eq!(
            AssistantId::for_graph("lead_agent").to_string(),
            "bee7d354-5df5-5f26-a978-10ea053f620d"
        );
    }
}
