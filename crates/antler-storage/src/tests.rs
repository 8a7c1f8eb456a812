//! Tests of the guarantees that the black-box suite cannot reach: two workers on one file, fencing, and databases with
//! an older or newer format version.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use antler_protocol::{
    AssistantId, IfExists, IfNotExists, JsonObject, MultitaskStrategy, Namespace, Owner, Run, RunId, RunStatus,
    ThreadFilter, ThreadId, Timestamp,
};
use serde_json::{Value, from_value, json};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{ConnectOptions, Connection, SqliteConnection};
use tempfile::TempDir;
use tokio::time::timeout;

use crate::*;

async fn open(folder: &TempDir) -> Result<Storage> {
    Storage::open_sqlite(&folder.path().join("antler.db")).await
}

fn admission(thread_id: ThreadId) -> Admission {
    let kwargs = json!({
        "graph_id": "g", "config": {}, "context": {}, "stream_mode": [],
        "subgraphs": false, "resumable": false, "durability": "async", "temporary": false,
    });
    let now = Timestamp::now();
    let run = Run {
        run_id: RunId::generate(),
        thread_id,
        assistant_id: AssistantId::for_graph("g"),
        status: RunStatus::Pending,
        created_at: now,
        updated_at: now,
        multitask_strategy: MultitaskStrategy::Enqueue,
        metadata: JsonObject::new(),
        kwargs: from_value(kwargs).unwrap(),
        error: None,
        stop_reason: None,
        usage: None,
        requester: None,
    };
    Admission {
        run,
        assistant_metadata: JsonObject::new(),
        start_at: now,
        if_not_exists: IfNotExists::Create,
        thread_ttl: None,
        idempotency_key: None,
        quota: Default::default(),
        steering: None,
        access: Default::default(),
    }
}

async fn start_run(storage: &Storage) -> Claim {
    let admitted = storage.admit(admission(ThreadId::generate())).await.unwrap();
    admitted.claim.unwrap()
}

async fn take_over(storage: &Storage) -> Vec<Claim> {
    storage.release_abandoned().await.unwrap();
    storage.claim_due_runs(10).await.unwrap()
}

#[tokio::test]
async fn a_run_is_taken_over_only_when_its_worker_is_dead_and_the_old_attempt_is_fenced() {
    let folder = TempDir::new().unwrap();
    let first = open(&folder).await.unwrap();
    let second = open(&folder).await.unwrap();
    let old = start_run(&first).await;
    assert!(take_over(&second).await.is_empty());

    drop(first);
    let new = take_over(&second).await.pop().unwrap();

    assert_eq!(
        (new.run.run_id, new.attempt.number, new.crashes),
        (old.run.run_id, 2, 1)
    );
    assert!(matches!(
        second.save_progress(old.attempt, Arc::default()).await,
        Err(StorageError::Fenced)
    ));
    second.save_progress(new.attempt, Arc::default()).await.unwrap();
}

#[tokio::test]
async fn a_suspended_run_does_not_count_as_crashed() {
    let folder = TempDir::new().unwrap();
    let storage = open(&folder).await.unwrap();
    storage
        .suspend_run(start_run(&storage).await.attempt, Arc::default())
        .await
        .unwrap();
    assert_eq!(take_over(&storage).await[0].crashes, 0);
}

#[tokio::test]
async fn a_retried_steering_request_gets_its_run_even_if_the_user_is_now_over_quota() {
    let folder = TempDir::new().unwrap();
    let storage = open(&folder).await.unwrap();
    let run = start_run(&storage).await.run;
    let steer = |key: &str, refusal: Option<&str>| {
        storage.admit(Admission {
            idempotency_key: Some(key.to_owned()),
            steering: Some(Default::default()),
            quota: RunQuota {
                max_live_runs: None,
                refusal: refusal.map(str::to_owned),
            },
            ..admission(run.thread_id)
        })
    };
    steer("accepted", None).await.unwrap();

    let retried = steer("accepted", Some("over quota")).await;
    let new = steer("new", Some("over quota")).await;

    assert_eq!(retried.unwrap().run.run_id, run.run_id);
    assert!(matches!(new, Err(StorageError::OverQuota(_))));
    assert_eq!(storage.waiting_steering(run.thread_id).await.unwrap().ids.len(), 1);
}

#[tokio::test]
async fn a_job_that_is_replaced_while_it_runs_runs_again_afterwards() {
    let folder = TempDir::new().unwrap();
    let storage = open(&folder).await.unwrap();
    let attempt = start_run(&storage).await.attempt;
    let schedule = async |payload: Value| {
        let jobs = vec![NewJob {
            kind: "k",
            key: "same".into(),
            payload,
            due_at: Timestamp::now(),
        }];
        storage
            .save_progress(
                attempt,
                Arc::new(RunProgress {
                    jobs,
                    ..RunProgress::default()
                }),
            )
            .await
            .unwrap();
    };
    schedule(json!(1)).await;
    let first = storage
        .claim_due_jobs("k", storage.owner(), 10)
        .await
        .unwrap()
        .remove(0);
    schedule(json!(2)).await;
    assert!(
        storage
            .claim_due_jobs("k", storage.owner(), 10)
            .await
            .unwrap()
            .is_empty()
    );

    storage.release_job(&first, None).await.unwrap();

    let second = storage
        .claim_due_jobs("k", storage.owner(), 10)
        .await
        .unwrap()
        .remove(0);
    assert_eq!((&second.payload, second.attempt), (&json!(2), 1));
    storage.release_job(&second, None).await.unwrap();
    assert_eq!(storage.next_jobs_due().await.unwrap(), []);
}

#[tokio::test]
async fn a_search_continues_past_false_positive_candidates() {
    let folder = TempDir::new().unwrap();
    let storage = open(&folder).await.unwrap();
    for metadata in [json!({"team": "a"})]
        .into_iter()
        .chain(vec![json!({"inner": {"team": "a"}}); 20])
    {
        let metadata = from_value(metadata).unwrap();
        let new = NewThread {
            thread_id: ThreadId::generate(),
            metadata,
            ttl: None,
            history: Default::default(),
        };
        storage.create_thread(new, IfExists::Raise).await.unwrap();
    }
    let filter = ThreadFilter {
        metadata: from_value(json!({"team": "a"})).unwrap(),
        ..ThreadFilter::default()
    };

    let found = storage.search_threads(&filter, Default::default(), 0, 2).await.unwrap();

    assert_eq!(
        found.iter().map(|record| &record.thread.metadata).collect::<Vec<_>>(),
        [&filter.metadata]
    );
    assert_eq!(storage.count_threads(&filter).await.unwrap(), 1);
}

#[tokio::test]
async fn every_query_plan_of_a_store_search_pages_newest_first() {
    let folder = TempDir::new().unwrap();
    let storage = open(&folder).await.unwrap();
    let namespaces = ["many.a", "many.b", "many.b", "many.b", "many.b", "few.a", "few.b"];
    let items = Vec::from_iter((0..420).zip(namespaces.into_iter().cycle()));
    for &(number, namespace) in &items {
        let namespace = Namespace::from_dotted(namespace).unwrap();
        let value = from_value(json!({"remainder": number % 3})).unwrap();
        storage
            .put_item(NewItem {
                namespace,
                key: number.to_string(),
                value,
                ttl: None,
                vectors: None,
            })
            .await
            .unwrap();
    }

    for prefix in ["", "many", "many.b", "few", "none"] {
        for (filter, step) in [(json!({}), 1), (json!({"remainder": 0}), 3)] {
            let search = ItemSearch {
                prefix: Namespace::from_dotted(prefix).unwrap(),
                filter: from_value(filter).unwrap(),
                query_embedding: None,
                skip: 30,
                take: 40,
                refresh_ttl: false,
            };
            let found = storage
                .search_items(search)
                .await
                .unwrap()
                .into_iter()
                .map(|found| found.item.key);
            let matching = items
                .iter()
                .rev()
                .filter(|(number, namespace)| namespace.starts_with(prefix) && number % step == 0);
            let expected = matching.skip(30).take(40).map(|(number, _)| number.to_string());
            assert_eq!(
                Vec::from_iter(found),
                Vec::from_iter(expected),
                "{prefix}, every {step}"
            );
        }
    }
}

#[tokio::test]
async fn one_user_cannot_hold_every_connection() {
    let folder = TempDir::new().unwrap();
    let storage = open(&folder).await.unwrap();
    let as_user = |name| storage.for_owner(Owner::named(name));
    let alice = as_user("alice");
    let held = (
        alice.begin_read().await.unwrap(),
        as_user("alice").begin_read().await.unwrap(),
    );
    let mut waiting = Box::pin(futures::future::try_join_all(
        (0..sqlite::MAX_READERS).map(|_| alice.ping()),
    ));

    for _ in 0..20 {
        assert!(futures::poll!(&mut waiting).is_pending());
        as_user("bob").ping().await.unwrap();
    }

    drop(held);
    waiting.await.unwrap();
}

#[tokio::test]
async fn a_database_of_a_newer_format_is_refused_and_left_unchanged() {
    let folder = TempDir::new().unwrap();
    let storage = open(&folder).await.unwrap();
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                 VALUES (9999, 'from the future', true, x'00', 0)";
    storage.write_one(sql::Sql::new(newer)).await.unwrap();
    storage.close().await;
    let bytes = || std::fs::read(folder.path().join("antler.db")).unwrap();
    let before = bytes();

    let refusal = open(&folder).await.err().unwrap().to_string();

    assert!(refusal.contains("a newer Antler"), "{refusal}");
    assert!(bytes() == before);
}

async fn database_of_format_5(folder: &TempDir) -> SqliteConnection {
    let options = SqliteConnectOptions::new().filename(folder.path().join("antler.db"));
    let options = options.create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
    let mut file = options.connect().await.unwrap();
    migrations::sqlite()
        .run_direct(Some(5), &mut file, false)
        .await
        .unwrap();
    file
}

async fn format_of(file: &mut SqliteConnection) -> i64 {
    let select = sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations");
    select.fetch_one(file).await.unwrap()
}

#[tokio::test]
async fn a_failed_upgrade_leaves_the_database_in_its_old_format() {
    let folder = TempDir::new().unwrap();
    let mut file = database_of_format_5(&folder).await;
    // A later migration creates this table, and so fails.
    let obstacle = sqlx::query("CREATE TABLE previews (id INTEGER)");
    obstacle.execute(&mut file).await.unwrap();

    let refusal = open(&folder).await.err().unwrap().to_string();

    assert!(refusal.contains("previews"), "{refusal}");
    assert_eq!(format_of(&mut file).await, 5);
}

#[tokio::test]
async fn an_upgrade_waits_for_another_writer() {
    let folder = TempDir::new().unwrap();
    let mut file = database_of_format_5(&folder).await;
    let writing = file.begin_with("BEGIN IMMEDIATE").await.unwrap();
    let mut opening = pin!(open(&folder));

    let has_given_up = timeout(Duration::from_millis(300), &mut opening).await.is_ok();
    writing.commit().await.unwrap();

    assert!(!has_given_up);
    opening.await.unwrap();
    assert_eq!(format_of(&mut file).await, migrations::FORMAT_VERSION);
}
