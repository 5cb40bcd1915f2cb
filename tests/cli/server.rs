//! A running coordinator, and just enough of an HTTP client.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::program::{Background, Ended, Folder, eventually};
use crate::tables::cells;

pub struct Server {
    pub address: String,
    pub process: Background,
}

/// The code and the body of the one response that a connection gives before it closes.
pub fn response(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no response: {text:?}"));
    (head[9..12].parse().unwrap(), body.into())
}

impl Server {
    /// It listens on a free port.
    #[track_caller]
    pub fn start(folder: &Folder, line: &str) -> Self {
        Self::of(folder.start(&format!("{line} --listen 127.0.0.1:0")))
    }

    #[track_caller]
    pub fn of(process: Background) -> Self {
        let (url, process) = process.first_line();
        Self { address: url.strip_prefix("http://").unwrap().into(), process }
    }

    /// Every party, with the model in `run` and a deadline that a busy machine can keep.
    #[track_caller]
    pub fn local(folder: &Folder) -> Self {
        Self::start(folder, "serve job.toml --model run --deadline-ms 10000")
    }

    pub fn open(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(bytes.as_bytes()).unwrap();
        stream
    }

    /// `start` is a method and a path. Each of the `headers` ends its line.
    pub fn send(&self, start: &str, headers: &str, body: &str) -> (u16, String) {
        let length = body.len();
        response(
            self.open(&format!(
                "{start} HTTP/1.1\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
            )),
        )
    }

    pub fn post(&self, body: &Value) -> (u16, Value) {
        let (code, text) = self.send("POST /score", "", &body.to_string());
        (code, text.parse().unwrap())
    }

    #[track_caller]
    pub fn score(&self, body: &Value) -> Value {
        let (code, answer) = self.post(body);
        assert_eq!(code, 200, "{answer}");
        answer
    }

    #[track_caller]
    pub fn status(&self, id: &str) -> String {
        self.score(&json!({"id": id}))["status"].as_str().unwrap().into()
    }

    /// The value of a series, with its labels as they are written.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.send("GET /metrics", "", "")
            .1
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    #[track_caller]
    pub fn await_partners(&self, are_up: bool) {
        eventually(|| self.metric("cotangent_partners_up") == Some(are_up.into()));
    }

    #[track_caller]
    pub fn stop(self) -> Ended {
        self.process.signal(Signal::TERM);
        self.process.wait().succeeded()
    }
}

/// What serving should answer for each row of the coordinator's table, from what `predict` gives with a `model`.
pub fn expected(folder: &Folder, model: &str) -> Vec<Value> {
    let _ = std::fs::remove_dir_all(folder.path("expected"));
    let digest = folder.json(&format!("predict job.toml --model {model} --out expected"))["model"].clone();
    let rows = cells(folder, "expected/predictions.csv");
    let answer = |row: &Vec<String>| {
        let cell = |name: &str| &row[rows[0].iter().position(|heading| heading == name).unwrap()];
        let number = |name: &str| json!(cell(name).parse::<f64>().unwrap());
        let prefix = if cell("prediction").is_empty() { "alone_" } else { "" };
        let mut answer = json!({"id": row[0], "status": cell("status"), "model": digest});
        for class in rows[0].iter().filter_map(|heading| heading.strip_prefix("p_")) {
            answer["probabilities"][class] = number(&format!("{prefix}p_{class}"));
        }
        if cell("status") == "unmatched" {
            answer["missing_from"] = cell("missing_from").split('|').collect();
        }
        let name = format!("{prefix}prediction");
        answer["prediction"] = if answer["probabilities"].is_null() { number(&name) } else { json!(cell(&name)) };
        answer
    };
    rows[1..].iter().map(answer).collect()
}

/// A request for each of some answers' ids.
pub fn by_id(answers: &[Value]) -> Value {
    answers.iter().map(|answer| json!({"id": answer["id"]})).collect()
}
