//! Forwards requests to the project's `http.app`. The app gets the requests for its own routes and, if it has
//! middleware, all other requests too.

use std::sync::Arc;

use antler_host::{Call, Host, HostError, Incoming, Message, ProjectDescription, Scope};
use antler_protocol::{Owner, Requester};
use antler_runtime::RuntimeError;
use axum::body::{Body, BodyDataStream};
use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::exchange::{self, RequestHead, ResponseHead};
use super::loopback::Loopback;
use crate::error::{ApiError, Result};

pub(crate) struct WebApp {
    host: Host,
    /// Compiled from the latest import of the project.
    routes: Mutex<Option<Arc<AppRoutes>>>,
}

struct AppRoutes {
    description: Arc<ProjectDescription>,
    /// Each route's path pattern and methods. A route that lists no methods accepts them all.
    patterns: Vec<(Regex, Vec<String>)>,
}

/// Marks a request for one of the app's routes that must be authenticated before it is forwarded.
#[derive(Clone)]
pub(super) struct RequiresAuth;

/// The middleware that runs before authentication. It forwards the request to the app, unless the request must be
/// authenticated first or does not involve the app.
pub(crate) async fn before_auth(State(app): State<Arc<WebApp>>, mut request: Request, next: Next) -> Result<Response> {
    let routes = app.routes().await?;
    let Some(description) = &routes.description.app else {
        return Ok(next.run(request).await);
    };
    let is_loopback = request.extensions().get::<Loopback>().is_some();
    let has_server_route = request.extensions().get::<MatchedPath>().is_some();
    if !has_server_route || routes.matches(&request) {
        if !app.host.project().app_needs_login {
            return app.forward(request, None).await;
        }
        request.extensions_mut().insert(RequiresAuth);
    } else if description.has_middleware && !is_loopback {
        return app.forward(request, Some(next)).await;
    }
    Ok(next.run(request).await)
}

/// The middleware that runs after authentication. It forwards the requests marked [`RequiresAuth`] to the app.
pub(crate) async fn after_auth(State(app): State<Arc<WebApp>>, request: Request, next: Next) -> Result<Response> {
    let extensions = request.extensions();
    match (extensions.get::<RequiresAuth>(), extensions.get::<Owner>()) {
        (None, _) => Ok(next.run(request).await),
        (Some(_), Some(_)) => app.forward(request, None).await,
        // Nobody was authenticated, because the app's route has the same path as one of the server's public routes.
        (Some(_), None) => Err(ApiError::new(StatusCode::UNAUTHORIZED, "This route needs a login")),
    }
}

impl WebApp {
    pub(crate) fn new(host: Host) -> Arc<Self> {
        Arc::new(Self {
            host,
            routes: Mutex::default(),
        })
    }

    async fn routes(&self) -> Result<Arc<AppRoutes>> {
        let description = self.host.load().await.map_err(to_api_error)?;
        let mut routes = self.routes.lock();
        // Discard the routes of an earlier import.
        routes.take_if(|routes| !Arc::ptr_eq(&routes.description, &description));
        Ok(routes.get_or_insert_with(|| AppRoutes::compile(description)).clone())
    }

    /// Sends the request to the app. With `next`, the server answers it inside the app's middleware. Without `next`,
    /// one of the app's own routes answers it.
    async fn forward(&self, request: Request, next: Option<Next>) -> Result<Response> {
        let (parts, body) = request.into_parts();
        let mut head = json!(RequestHead::of(&parts));
        head["is_for_server"] = next.is_some().into();
        let requester = parts.extensions.get::<Arc<Requester>>().cloned();
        head["user"] = json!(requester.as_ref().and_then(|requester| requester.user.as_ref()));
        // The scope lets an authenticated route call the API on behalf of its user.
        let scope = parts
            .extensions
            .get::<Owner>()
            .map(|owner| Scope::new(owner, requester));
        head["scope"] = json!(scope);
        let mut exchange = Exchange {
            call: self.host.open("web.request", &head).await.map_err(to_api_error)?,
            request_body: body.into_data_stream(),
            server_route: next.map(|next| (parts, next)),
            server_task: None,
        };
        let response_head = exchange.response_head().await.map_err(to_api_error)?;
        let (sender, mut chunks) = mpsc::channel(1);
        // The task outlives the response, because the app may have background tasks to run after it.
        tokio::spawn(exchange.send_body(sender).in_current_span());
        let body = Body::from_stream(futures::stream::poll_fn(move |context| chunks.poll_recv(context)));
        response_head.into_response(body).map_err(to_api_error)
    }
}

impl AppRoutes {
    /// A route pattern that Rust's `regex` cannot compile is left out. Its route then gets only the requests that match
    /// none of the server's routes.
    fn compile(description: Arc<ProjectDescription>) -> Arc<Self> {
        let routes = description.app.iter().flat_map(|app| &app.routes);
        let patterns = routes.filter_map(|route| Some((Regex::new(&route.pattern).ok()?, route.methods.clone())));
        Arc::new(Self {
            patterns: patterns.collect(),
            description,
        })
    }

    fn matches(&self, request: &Request) -> bool {
        let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
        self.patterns.iter().any(|(pattern, methods)| {
            (methods.is_empty() || methods.iter().any(|method| method == request.method().as_str()))
                && pattern.is_match(&path)
        })
    }
}

/// The call to the worker that handles one request. The worker opens a nested call for each body chunk that it reads or
/// writes, and a `next` call to pass the request on to the server.
struct Exchange {
    call: Call,
    request_body: BodyDataStream,
    /// The original request, whose extensions hold the matched route, and the inner layers that handle it.
    server_route: Option<(Parts, Next)>,
    server_task: Option<AbortOnDropHandle<()>>,
}

impl Exchange {
    async fn response_head(&mut self) -> Result<ResponseHead, HostError> {
        match self.next_output().await? {
            Incoming::Message(start) => start.json(),
            _ => Err(HostError::Protocol("the app sent no response".to_owned())),
        }
    }

    async fn send_body(mut self, sender: mpsc::Sender<Result<Bytes, HostError>>) {
        loop {
            let output = tokio::select! {
                output = self.next_output() => output,
                () = sender.closed() => return,
            };
            match output {
                Ok(Incoming::Call(write, chunk)) => {
                    // The head of a `write` call says whether more of the body follows.
                    let has_more = chunk.json().unwrap_or(false);
                    // A client may disconnect as soon as it has all the bytes that `Content-Length` promised. So
                    // failing to send the last chunk does not end the call.
                    if sender.send(Ok(chunk.body)).await.is_err() && has_more {
                        return;
                    }
                    write.reply(&(), &[]);
                    if !has_more {
                        break;
                    }
                }
                Ok(_) => return,
                Err(error) => {
                    log_error(&error);
                    sender.send(Err(error)).await.ok();
                    return;
                }
            }
        }
        // Dropping the sender ends the response. The call stays open until the app's background tasks finish.
        drop(sender);
        if let Err(error) = self.next_output().await {
            log_error(&error);
        }
    }

    /// Handles the worker's `read` and `next` calls, and returns its next output for the client.
    async fn next_output(&mut self) -> Result<Incoming, HostError> {
        loop {
            match self.call.next().await? {
                // The reply to `read` says whether more of the body may follow.
                Incoming::Call(read, request) if request.name == "read" => match self.request_body.next().await {
                    Some(Ok(chunk)) => read.reply(&true, &chunk),
                    Some(Err(error)) => read.fail(error),
                    None => read.reply(&false, &[]),
                },
                Incoming::Call(call, request) if request.name == "next" => self.run_server(call, &request)?,
                output => return Ok(output),
            }
        }
    }

    /// Passes the request to the server's own route, with the headers and body that the app's middleware sent. The
    /// middleware cannot change the route, which was matched before it ran.
    fn run_server(&mut self, call: Call, message: &Message) -> Result<(), HostError> {
        let Some((mut parts, next)) = self.server_route.clone() else {
            return Err(HostError::Protocol("this request is not for the server".to_owned()));
        };
        let (changed, body) = message
            .json::<RequestHead>()?
            .into_request(message.body.clone())?
            .into_parts();
        parts.headers = changed.headers;
        let responding = exchange::respond(call, next.run(Request::from_parts(parts, body)));
        self.server_task = Some(AbortOnDropHandle::new(tokio::spawn(responding.in_current_span())));
        Ok(())
    }
}

fn log_error(error: &HostError) {
    match error {
        HostError::Raised(failure) => failure.log_traceback(),
        other => tracing::error!(error = %other, "the project's app failed"),
    }
}

fn to_api_error(error: HostError) -> ApiError {
    RuntimeError::from(error).into()
}
