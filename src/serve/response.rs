//! Responses, and the refusals that become them.

use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use serde::Serialize;
use serde_json::json;

pub(super) const JSON: &str = "application/json";

pub(super) type Response = hyper::Response<Vec<u8>>;

/// A request that gets no scores, with the reason for its caller.
pub(super) struct Refusal(pub(super) StatusCode, pub(super) String);

impl Refusal {
    pub(super) fn bad(problem: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, problem.to_string())
    }

    pub(super) fn overloaded(problem: &str) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("{problem}. Try again shortly."))
    }

    pub(super) fn into_response(self) -> Response {
        let mut response = json_response(self.0, &json!({"error": self.1}));
        let header = match self.0 {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

pub(super) fn response(code: StatusCode, kind: &'static str, body: impl Into<Vec<u8>>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

pub(super) fn json_response(code: StatusCode, body: &impl Serialize) -> Response {
    response(code, JSON, serde_json::to_vec(body).expect("it has only string keys"))
}
