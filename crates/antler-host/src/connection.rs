//! The socket to one worker, which carries many calls at once.
//!
//! Either side opens a call: the server with an odd id, and the worker with an even one. The worker can open a call
//! within another call, its parent. The new call then arrives in the parent's inbox, in order with the parent's
//! messages. A call without a parent goes to one of the server's `Services`.
//!
//! Each message has a name, a head, which is JSON, and a body, which is any bytes.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde::Serialize;
use serde_json::json;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use crate::frame::{Frame, Kind};
use crate::host::Services;
use crate::{HostError, Message, Result};

/// A worker that takes longer than this to answer a ping is stalled, and gets no new calls until it sends a frame.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);
/// When a call has this many unread messages, the server stops reading the socket, which applies backpressure.
const INBOX_CAPACITY: usize = 256;
const READ_BUFFER_BYTES: usize = 64 << 10;

/// The connection to one worker. Once the pool and every call have dropped it, the socket closes and the worker exits.
pub(crate) struct Connection {
    /// The frames to send. Each call sends only a little before it waits for the worker, so the queue's length is
    /// limited by the number of calls.
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    /// Each open call's inbox, by call id. This is `None` once the worker has closed its end of the socket.
    inboxes: Mutex<Option<HashMap<u64, mpsc::Sender<Incoming>>>>,
    next_id: AtomicU64,
    is_stalled: AtomicBool,
    pid: OnceLock<Pid>,
}

pub enum Incoming {
    Message(Message),
    /// The worker has opened a call within this one.
    Call(Call, Message),
    /// The call's last message.
    End(Message),
}

/// An exchange of messages with a worker. Dropping it cancels the worker's task for the call.
pub struct Call {
    id: u64,
    connection: Arc<Connection>,
    inbox: mpsc::Receiver<Incoming>,
}

impl Connection {
    /// Waits until the worker is ready. `resources` is kept alive until the worker has exited.
    pub(crate) async fn start(
        socket: UnixStream,
        services: Services,
        tasks: &TaskTracker,
        resources: impl Send + 'static,
    ) -> Result<Arc<Self>> {
        let (reader, writer) = socket.into_split();
        let (outgoing, frames) = mpsc::unbounded_channel();
        let connection = Arc::new(Self {
            outgoing,
            inboxes: Mutex::new(Some(HashMap::new())),
            next_id: AtomicU64::new(1),
            is_stalled: AtomicBool::new(false),
            pid: OnceLock::new(),
        });
        let reading = read_frames(reader, Arc::downgrade(&connection), services);
        tasks.spawn(write_frames(writer, frames));
        tasks.spawn(async move {
            reading.await;
            drop(resources);
        });
        let started = connection.open("start", &()).result().await?;
        if let Some(pid) = Pid::from_raw(started.json()?) {
            connection.pid.get_or_init(|| pid);
        }
        Ok(connection)
    }

    pub(crate) fn open(self: &Arc<Self>, method: &str, head: &impl Serialize) -> Call {
        let call = self.register(self.next_id.fetch_add(2, Ordering::Relaxed));
        self.write(Frame::encode(Kind::Open, call.id, method, head, &[]));
        call
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.inboxes.lock().is_some()
    }

    pub(crate) fn is_stalled(&self) -> bool {
        self.is_stalled.load(Ordering::Relaxed)
    }

    /// Whether the worker's event loop is running, so that a call would not wait behind a node that blocks it.
    pub(crate) async fn is_responsive(self: &Arc<Self>) -> bool {
        if self.is_stalled() {
            return false;
        }
        let answer = tokio::time::timeout(STALL_TIMEOUT, self.open("ping", &()).result()).await;
        if answer.is_err() {
            self.is_stalled.store(true, Ordering::Relaxed);
        }
        matches!(answer, Ok(Ok(_)))
    }

    fn register(self: &Arc<Self>, id: u64) -> Call {
        let (sender, inbox) = mpsc::channel(INBOX_CAPACITY);
        if let Some(inboxes) = &mut *self.inboxes.lock() {
            inboxes.insert(id, sender);
        }
        Call {
            id,
            connection: self.clone(),
            inbox,
        }
    }

    fn inbox(&self, id: u64) -> Option<mpsc::Sender<Incoming>> {
        self.inboxes.lock().as_ref()?.get(&id).cloned()
    }

    fn unregister(&self, id: u64) -> Option<mpsc::Sender<Incoming>> {
        self.inboxes.lock().as_mut()?.remove(&id)
    }

    fn write(&self, frame: Vec<u8>) {
        // A send error means that the worker has died, which each call reports on its next read.
        self.outgoing.send(frame).ok();
    }

    async fn route(self: &Arc<Self>, frame: Frame, services: &Services) {
        let (inbox, incoming) = match frame.kind {
            Kind::Open if frame.parent == 0 => return services.dispatch(self.register(frame.call), frame.message),
            Kind::Open => (
                self.inbox(frame.parent),
                Incoming::Call(self.register(frame.call), frame.message),
            ),
            Kind::Message => (self.inbox(frame.call), Incoming::Message(frame.message)),
            Kind::End => (self.unregister(frame.call), Incoming::End(frame.message)),
        };
        // Messages for a call that was dropped are discarded, so a worker's late writes never reach the database.
        if let Some(inbox) = inbox {
            inbox.send(incoming).await.ok();
        }
    }
}

async fn read_frames(socket: OwnedReadHalf, connection: Weak<Connection>, services: Services) {
    let mut socket = BufReader::with_capacity(READ_BUFFER_BYTES, socket);
    let error = loop {
        match (Frame::read(&mut socket).await, connection.upgrade()) {
            (Ok(frame), Some(connection)) => {
                connection.is_stalled.store(false, Ordering::Relaxed);
                connection.route(frame, &services).await;
            }
            (Ok(_), None) => {}
            (Err(error), _) => break error,
        }
    };
    if let Some(connection) = connection.upgrade() {
        if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) {
            tracing::warn!("a Python worker has died");
        } else {
            tracing::error!(%error, "a Python worker's socket cannot be read");
        }
        let inboxes = connection.inboxes.lock().take();
        drop(inboxes);
    }
}

async fn write_frames(mut socket: OwnedWriteHalf, mut frames: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(frame) = frames.recv().await
        && socket.write_all(&frame).await.is_ok()
    {}
}

impl Call {
    pub fn send(&self, name: &str, head: &impl Serialize, body: &[u8]) {
        self.connection
            .write(Frame::encode(Kind::Message, self.id, name, head, body));
    }

    /// Waits for the worker's next message. This is cancel safe.
    pub async fn next(&mut self) -> Result<Incoming> {
        match self.inbox.recv().await.ok_or(HostError::Died)? {
            Incoming::End(last) if last.name == "error" => Err(HostError::Raised(last.json()?)),
            incoming => Ok(incoming),
        }
    }

    /// Waits for the call's last message, and ignores any others.
    pub async fn result(mut self) -> Result<Message> {
        loop {
            if let Incoming::End(last) = self.next().await? {
                return Ok(last);
            }
        }
    }

    /// Ends a call that the worker opened.
    pub fn reply(self, head: &impl Serialize, body: &[u8]) {
        self.end("result", head, body);
    }

    /// Fails a call that the worker opened. The worker raises `message` as an exception.
    pub fn fail(self, message: impl ToString) {
        self.end("error", &json!({"message": message.to_string()}), &[]);
    }

    /// Kills the worker, whose other calls then fail with [`HostError::Died`].
    pub fn kill_worker(self) {
        if let Some(&pid) = self.connection.pid.get()
            && self.connection.is_alive()
            && let Err(error) = kill_process(pid, Signal::KILL)
        {
            tracing::warn!(%error, "a Python worker cannot be killed");
        }
    }

    fn end(&self, name: &str, head: &impl Serialize, body: &[u8]) {
        if self.connection.unregister(self.id).is_some() {
            self.connection
                .write(Frame::encode(Kind::End, self.id, name, head, body));
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        // An empty name tells the worker that the call is cancelled. Nothing is sent if the call has already ended.
        self.end("", &(), &[]);
    }
}
