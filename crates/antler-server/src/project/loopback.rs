//! Answers the SDK's `get_client()` inside a worker. The request needs no login: it acts as the run that makes it.

use antler_host::{Call, Message, Scope};
use axum::Router;
use axum::http::header::HOST;
use serde::Deserialize;
use tower::ServiceExt;

use super::exchange::{self, RequestHead};

/// Marks a request that a worker made. Outside any call, as in the app's lifespan, it has no scope.
#[derive(Clone)]
pub(super) struct Loopback(pub(super) Option<Scope>);

#[derive(Deserialize)]
struct Head {
    request: RequestHead,
    scope: Option<Scope>,
}

pub(crate) async fn serve(routes: Router, call: Call, message: Message) {
    let request = message.head().and_then(|Head { request, scope }| {
        let mut request = request.into_request(message.body.clone())?;
        // The `Host` header is removed, because the SDK fills it with a placeholder name.
        request.headers_mut().remove(HOST);
        request.extensions_mut().insert(Loopback(scope));
        Ok(request)
    });
    match request {
        Ok(request) => {
            let response = async {
                let Ok(response) = routes.oneshot(request).await;
                response
            };
            exchange::respond(call, response).await;
        }
        Err(error) => call.fail(error),
    }
}
