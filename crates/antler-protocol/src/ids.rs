//! Identifiers. Each is a UUID with a type of its own, so that one cannot stand in for another.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        pub struct $name(pub uuid::Uuid);

        impl $name {
            /// A new id. Later ones sort after earlier ones, as text too.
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
    /// Names a conversation.
    ThreadId
);
id!(
    /// Names one execution of a graph on a thread.
    RunId
);
id!(
    /// Names one state in a thread's history.
    CheckpointId
);
id!(
    /// Names a graph with saved options.
    AssistantId
);
id!(
    /// Names a schedule of runs.
    CronId
);

impl AssistantId {
    /// The namespace that LangGraph servers derive built-in assistants' ids in. Clients store those ids.
    const GRAPHS: uuid::Uuid = uuid::uuid!("6ba7b821-9dad-11d1-80b4-00c04fd430c8");

    /// The id of the assistant that every graph comes with.
    pub fn for_graph(graph_id: &str) -> Self {
        Self(uuid::Uuid::new_v5(&Self::GRAPHS, graph_id.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_built_in_assistant_has_the_id_that_clients_know() {
        assert_eq!(AssistantId::for_graph("lead_agent").to_string(), "bee7d354-5df5-5f26-a978-10ea053f620d");
    }
}
