//! Property tests that compare the reducers and the checkpoint tree with a simple reference model, which uses plain
//! lists and keeps a full state for every checkpoint.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::*;

#[derive(Clone, Default)]
struct Reference {
    messages: Vec<SharedMessage>,
    channels: JsonObject,
}

impl Reference {
    fn with(mut self, update: &Update) -> Self {
        for edit in &update.messages {
            match edit {
                MessageEdit::Put(new) => match self.messages.iter_mut().find(|old| old.id == new.id) {
                    Some(old) => *old = new.clone(),
                    None => self.messages.push(new.clone()),
                },
                MessageEdit::Remove(id) => self.messages.retain(|old| old.id != *id),
                MessageEdit::Clear => self.messages.clear(),
            }
        }
        for (name, edit) in &update.channels {
            let value = self.channels.entry(name).or_insert(Value::Null);
            *value = match edit {
                ChannelEdit::Replace(new) => new.clone(),
                ChannelEdit::Append(items) => {
                    let mut list = value.as_array().cloned().unwrap_or_default();
                    for item in items {
                        if !list.contains(item) {
                            list.push(item.clone());
                        }
                    }
                    list.into()
                }
                ChannelEdit::Merge(new) => value
                    .as_object()
                    .cloned()
                    .unwrap_or_default()
                    .into_iter()
                    .chain(new.clone())
                    .collect(),
            };
        }
        self
    }

    #[track_caller]
    fn assert_matches(&self, state: &State, seed: u64) {
        assert_eq!(state.messages(), self.messages, "seed {seed}");
        for name in CHANNELS {
            assert_eq!(
                state.channel(name),
                self.channels.get(name),
                "seed {seed}, channel {name}"
            );
        }
    }
}

const CHANNELS: [&str; 3] = ["title", "artifacts", "_private"];

/// Uses only a few names and values, so that edits often collide.
fn random_update(rng: &mut Rng) -> Update {
    let name = |rng: &mut Rng| rng.char('a'..='e').to_string();
    let value = |rng: &mut Rng| {
        let values = [
            json!(null),
            json!(1),
            json!("a"),
            json!(["a", 1]),
            json!({"a": 1, "b": 2}),
            json!({"b": 2, "a": 1}),
        ];
        rng.choice(values).unwrap()
    };
    let message_edit = |rng: &mut Rng| match rng.u8(..12) {
        0 => MessageEdit::Clear,
        1..4 => MessageEdit::Remove(name(rng)),
        _ => MessageEdit::Put(
            Message {
                id: name(rng),
                ..Message::human(rng.u32(..).to_string())
            }
            .into(),
        ),
    };
    let channel_edit = |rng: &mut Rng| match rng.u8(..3) {
        0 => ChannelEdit::Replace(value(rng)),
        1 => ChannelEdit::Append((0..rng.u8(..4)).map(|_| value(rng)).collect()),
        _ => ChannelEdit::Merge((0..rng.u8(..3)).map(|_| (name(rng), value(rng))).collect()),
    };
    Update {
        messages: (0..rng.u8(..4)).map(|_| message_edit(rng)).collect(),
        channels: (0..rng.u8(..3))
            .map(|_| (rng.choice(CHANNELS).unwrap().into(), channel_edit(rng)))
            .collect(),
    }
}

#[test]
fn updates_give_the_same_state_when_applied_singly_merged_trimmed_or_reloaded() {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let updates: Vec<_> = (0..rng.u8(..12)).map(|_| random_update(&mut rng)).collect();
        let mut model = Reference::default();
        let mut state = State::default();
        for update in &updates {
            model = model.with(update);
            model.assert_matches(&state.with(&state.changes_in(update.clone())), seed);
            model.assert_matches(&state.with(&json::from_stored(&json::to_text(update)).unwrap()), seed);
            state = state.with(update);
            model.assert_matches(&state, seed);
        }
        model.assert_matches(&State::default().with_all(&Vec::from_iter(&updates)), seed);
        model.assert_matches(&State::default().with(&Update::from_iter(updates)), seed);
        model.assert_matches(&State::default().with(&state.to_update()), seed);
    }
}

#[test]
fn every_checkpoint_keeps_its_state_through_forks_rollbacks_and_pruning() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut history = History::default();
        let mut models = Vec::<(CheckpointId, Reference)>::new();
        for _ in 0..25 {
            match rng.u8(..12) {
                // Roll back to an earlier checkpoint.
                0 => {
                    models.truncate(rng.usize(..=models.len()));
                    history = History::new(history.checkpoints()[..models.len()].to_vec());
                }
                // Prune all checkpoints but the latest.
                1 => {
                    models = Vec::from_iter(models.pop());
                    history = History::new(Vec::from_iter(history.head_as_root().map(Arc::new)));
                }
                // Add a checkpoint.
                choice => {
                    let forks = choice < 5;
                    let parent = if forks { rng.choice(&models) } else { models.last() }.cloned();
                    let checkpoint = checkpoint(parent.as_ref().map(|(id, _)| *id), random_update(&mut rng));
                    let before = parent.map(|(_, model)| model).unwrap_or_default();
                    models.push((checkpoint.id, before.with(&checkpoint.update)));
                    history.push(checkpoint.into());
                }
            }
            models
                .last()
                .map(|(_, head)| head.clone())
                .unwrap_or_default()
                .assert_matches(history.head_state(), seed);
            for (id, model) in &models {
                model.assert_matches(&history.state_at(*id), seed);
            }
        }
    }
}

fn checkpoint(parent: Option<CheckpointId>, update: Update) -> Checkpoint {
    Checkpoint {
        id: CheckpointId::generate(),
        parent,
        run_id: None,
        created_at: Timestamp::now(),
        source: Source::Update,
        step: 0,
        next: None,
        metadata: Arc::default(),
        update,
    }
}
