//! Serves the requests that the SDK's `get_client()` makes inside a Python worker. They need no authentication, because
//! they act on behalf of the run that makes them.

use antler_host::{Call, Message, Scope};
use axum::Router;
use axum::http::header::HOST;
use serde::Deserialize;
use tower::ServiceExt;

use super::exchange::{self, RequestHead};

/// Marks a request that a worker made. The scope is `None` if the worker was not handling a call from the server, as in
/// the app's lifespan handler.
#[derive(Clone)]
pub(super) struct Loopback(pub(super) Option<Scope>);

#[derive(Deserialize)]
struct LoopbackHead {
    request: RequestHead,
    scope: Option<Scope>,
}

pub(crate) async fn serve(routes: Router, call: Call, message: Message) {
    let request = message.json().and_then(|LoopbackHead { request, scope }| {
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
