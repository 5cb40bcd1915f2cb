//! Which request goes where, and who may ask.

use std::time::Instant;

use hyper::body::Incoming;
use hyper::header::{ALLOW, AUTHORIZATION, CONTENT_ENCODING, HeaderValue};
use hyper::{Method, Request, StatusCode};
use serde_json::json;

use super::bodies::{Bodies, Held};
use super::response::{JSON, Refusal, Response, json_response, response};
use super::service::Service;
use super::{Token, inference, score};

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Score,
    Infer,
    Live,
    Ready,
    Server,
    Model,
    Metrics,
    Description,
}

impl Route {
    fn of(path: &str) -> Option<Self> {
        if let Some(rest) = path.strip_prefix("/v2/models/cotangent") {
            return match rest.strip_prefix("/versions/1").unwrap_or(rest) {
                "" => Some(Self::Model),
                "/ready" => Some(Self::Ready),
                "/infer" => Some(Self::Infer),
                _ => None,
            };
        }
        Some(match path {
            "/score" => Self::Score,
            "/metrics" => Self::Metrics,
            "/openapi.json" => Self::Description,
            "/v2" | "/v2/" => Self::Server,
            "/v2/health/live" => Self::Live,
            "/v2/health/ready" => Self::Ready,
            _ => return None,
        })
    }

    fn is_probe(self) -> bool {
        matches!(self, Self::Live | Self::Ready)
    }

    fn gives_scores(self) -> bool {
        matches!(self, Self::Score | Self::Infer)
    }
}

pub(super) struct Routes<'a> {
    service: &'a Service,
    token: Option<Token>,
    bodies: Bodies,
}

impl<'a> Routes<'a> {
    pub(super) fn new(service: &'a Service, token: Option<Token>) -> Self {
        Self { service, token, bodies: Bodies::default() }
    }

    /// On a connection that `is_extra`, only probes are answered: a server that is full is still alive.
    pub(super) async fn respond(&self, request: Request<Incoming>, is_extra: bool) -> hyper::Response<Held> {
        let (route, began) = (Route::of(request.uri().path()), Instant::now());
        if is_extra && !route.is_some_and(Route::is_probe) {
            return self.refuse(Refusal::overloaded("too many connections are open"));
        }
        let gives_scores = route.is_some_and(Route::gives_scores);
        let result = self.dispatch(route, request).await;
        let time = (gives_scores && result.is_ok()).then(|| began.elapsed());
        let mut response = result.unwrap_or_else(Refusal::into_response).map(|body| self.bodies.hold(body));
        if let Err(refusal) = response.body().check_room() {
            return self.refuse(refusal);
        }
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            response
                .headers_mut()
                .insert(ALLOW, HeaderValue::from_static(if gives_scores { "POST" } else { "GET, HEAD" }));
        }
        self.service.metrics.count_response(response.status(), time);
        response
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.service.context.stop.is_requested()
    }

    fn refuse(&self, refusal: Refusal) -> hyper::Response<Held> {
        self.service.metrics.count_response(refusal.0, None);
        refusal.into_response().map(|body| self.bodies.hold(body))
    }

    async fn dispatch(&self, route: Option<Route>, request: Request<Incoming>) -> Result<Response, Refusal> {
        let (service, (head, body)) = (self.service, request.into_parts());
        // Probes carry no token, and are told nothing of the model.
        let is_probe = route.is_some_and(Route::is_probe);
        if !is_probe && self.token.as_ref().is_some_and(|token| !token.is_in(head.headers.get(AUTHORIZATION))) {
            return Err(Refusal(
                StatusCode::UNAUTHORIZED,
                "the header Authorization must give this server's bearer token.".into(),
            ));
        }
        let unknown = "there is no such route. /openapi.json lists them, and the model is named cotangent.";
        let route = route.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, unknown.into()))?;
        let methods = if route.gives_scores() { &[Method::POST][..] } else { &[Method::GET, Method::HEAD] };
        if !methods.contains(&head.method) {
            return Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes {}.", methods[0])));
        }
        if head.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            return Err(Refusal(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Encoding is not taken. Send the body as it is.".into(),
            ));
        }
        Ok(match route {
            Route::Score => score::respond(service, &mut self.bodies.read(body).await?.bytes).await?,
            Route::Infer => {
                inference::respond(service, &head.headers, &mut self.bodies.read(body).await?.bytes).await?
            }
            Route::Live => json_response(StatusCode::OK, &json!({"live": true})),
            Route::Ready if self.is_stopping() => return Err(Refusal::overloaded("this server is stopping")),
            Route::Ready => json_response(StatusCode::OK, &json!({"name": inference::NAME, "ready": true})),
            Route::Server => json_response(StatusCode::OK, &inference::server()),
            Route::Model => json_response(StatusCode::OK, &inference::model(&service.partners.model())),
            Route::Metrics => response(StatusCode::OK, prometheus::TEXT_FORMAT, service.metrics_text()),
            Route::Description => response(StatusCode::OK, JSON, include_str!("openapi.json")),
        })
    }
}
