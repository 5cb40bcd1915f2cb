//! What the HTTP server refuses, and how it stops.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::loans::{loans, set, train};
use crate::program::{Folder, eventually, free_address};
use crate::server::{Server, response};

const REQUEST: &str = r#"{"id": "L001"}"#;

fn trained() -> Folder {
    let folder = loans("linear");
    set(&folder, "repeats = 100000");
    train(&folder);
    folder
}

fn head(length: usize) -> String {
    format!("POST /score HTTP/1.1\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n")
}

#[test]
fn only_a_token_opens_more_than_loopback_and_then_guards_all_but_the_probes() {
    let folder = trained();
    folder.run("serve job.toml --model run --listen 0.0.0.0:0").failed(2, &["not on loopback", "--token-file"]);
    folder.write("token", "short\n");
    folder.run("serve job.toml --model run --listen 127.0.0.1:0 --token-file token").failed(2, &["token: ", "16"]);
    folder.write("token", "\u{feff}correct-horse-battery\r\n");
    let line = "serve job.toml --model run --listen 127.0.0.1:0";
    let from_variable = || folder.start_after("export COTANGENT_TOKEN=correct-horse-battery", line);
    for start in [&(|| folder.start(&format!("{line} --token-file token"))) as &dyn Fn() -> _, &from_variable] {
        let server = Server::of(start());
        for wrong in
            ["", "Authorization: Bearer correct-horse-batter\r\n", "Authorization: Basic correct-horse-battery\r\n"]
        {
            for route in ["POST /score", "GET /metrics", "GET /v2/models/cotangent", "POST /v2/models/cotangent/infer"]
            {
                assert_eq!(server.send(route, wrong, REQUEST).0, 401, "{route}");
            }
        }
        assert_eq!(server.send("POST /score", "authorization: bearer correct-horse-battery\r\n", REQUEST).0, 200);
        assert_eq!(server.send("GET /v2/health/live", "", "").0, 200);
        assert!(!server.stop().stderr.contains("horse"));
    }
}

#[test]
fn what_is_malformed_or_too_large_gets_its_code_and_cause() {
    let folder = trained();
    let server = Server::local(&folder);
    let many = Value::from(vec![json!({"id": "L001"}); 1001]).to_string();
    let infer = |input: &str| {
        format!(r#"{{"inputs": [{{"name": "id", "shape": [1], "datatype": "BYTES", "data": ["L001"]}}, {input}]}}"#)
    };
    let inference = "POST /v2/models/cotangent/infer";
    let cases = [
        ("POST /score", "", "{\"id\": ".into(), 400, "column 7"),
        ("POST /score", "", "[".repeat(100_000), 400, "not JSON"),
        ("POST /score", "", many, 413, "1001 rows"),
        ("POST /score", "", " ".repeat(5 << 20), 413, "4194304 bytes"),
        ("POST /score", "Content-Encoding: gzip\r\n", REQUEST.into(), 415, "Content-Encoding"),
        ("GET /score", "", String::new(), 405, "POST"),
        ("GET /v2/models/other", "", String::new(), 404, "named cotangent"),
        ("POST /score", &format!("Cookie: {}\r\n", "x".repeat(70_000)), REQUEST.into(), 431, ""),
        (inference, "", infer(r#"{"name": "years", "shape": [2], "datatype": "FP64", "data": [1, 2]}"#), 400, "years"),
        (inference, "", infer(r#"{"name": "years", "shape": [1], "datatype": "FP64", "data": []}"#), 400, "years"),
        (inference, "", infer(r#"{"name": "years", "shape": "1", "datatype": "FP64"}"#), 400, "inputs[1].shape"),
        (inference, "", infer(r#"{"name": "age", "shape": [1], "datatype": "FP64", "data": [1]}"#), 400, "years"),
        (inference, "Inference-Header-Content-Length: 99\r\n", "{}".into(), 400, "Inference-Header"),
    ];
    for (start, headers, body, code, cause) in cases {
        let answer = server.send(start, headers, &body);
        assert!(answer.0 == code && answer.1.contains(cause), "{start} {cause}: {answer:?}");
    }
    let chunks = format!("100000\r\n{}\r\n", " ".repeat(1 << 20)).repeat(5);
    assert_eq!(
        response(server.open(&format!("POST /score HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}"))).0,
        413
    );
    assert_eq!(response(server.open("nonsense\r\n\r\n")).0, 400);
    assert_eq!(server.status("L001"), "ok");
}

#[test]
fn a_body_of_many_small_values_or_one_long_one_is_refused_or_ignored_in_few_words() {
    let folder = trained();
    let server = Server::local(&folder);
    let objects = format!("[{}0]", r#"{"a":0},"#.repeat(400_000));
    let long = format!("\"{}\"", "\u{7f}".repeat(3 << 20));
    let names = String::from_iter((0..20_001).map(|number| format!("\"{number}\": 0,")));
    let columns = |more: &str| format!(r#"{{"id": "L001", "columns": {{"years": 40, {more}}}}}"#);
    let input =
        |name: &str, data: &str| format!(r#"{{"name": {name}, "shape": [1], "datatype": "BYTES", "data": {data}}}"#);
    let infer = |more: &str| format!(r#"{{"inputs": [{}, {more}]}}"#, input("\"id\"", "[\"L001\"]"));
    let (score, inference) = ("POST /score", "POST /v2/models/cotangent/infer");
    let cases = [
        (score, objects.clone(), 413, "limit of 1000"),
        (score, columns(&format!("\"unused\": {objects}")), 200, "\"ok\""),
        (score, columns(&format!("\"unused\": {long}")), 200, "\"ok\""),
        (score, columns(&format!("{long}: 0")), 200, "\"ok\""),
        (score, columns(&format!("\"years\": {objects}")), 422, "one value"),
        (score, columns(&format!("\"years\": {long}")), 422, "limit of 65536"),
        (score, columns(&format!("{names} \"last\": 0")), 422, "limit of 20000"),
        (score, format!("{{{long}: 0}}"), 422, "is not a field"),
        (inference, infer(&input("\"years\"", &objects)), 400, "does not hold 1 values"),
        (inference, infer(&input("\"years\"", &format!("[{long}]"))), 400, "limit of 65536"),
        (inference, infer(&input(&long, "[0]")), 400, "inputs[1].name"),
        (inference, infer(&vec![input("\"a\"", "[0]"); 20_001].join(",")), 413, "limit of 20000"),
        (inference, long, 400, "`inputs` must be a list"),
    ];
    for (start, body, code, cause) in cases {
        let answer = server.send(start, "", &body);
        assert!(answer.1.len() < 400, "{start} {cause}");
        assert!(answer.0 == code && answer.1.contains(cause), "{start} {cause}: {answer:?}");
    }
}

#[test]
fn the_limit_on_headers_is_exact_and_a_half_closed_caller_is_answered() {
    let folder = trained();
    let server = Server::local(&folder);
    let start = "GET /v2 HTTP/1.1\r\nConnection: close\r\nCookie: ";
    for (bytes, code) in [(32 << 10, 200), ((32 << 10) + 1, 431), (40_000, 431)] {
        let head = format!("{start}{}\r\n\r\n", "x".repeat(bytes - start.len() - 4));
        assert_eq!(response(server.open(&head)).0, code, "{bytes}");
    }
    for _ in 0..5 {
        let stream = server.open(&(head(REQUEST.len()).replace("Connection: close\r\n", "") + REQUEST));
        stream.shutdown(Shutdown::Write).unwrap();
        assert!(response(stream).1.contains(r#""status":"ok""#));
    }
}

/// A connection that has had one answer, and is kept.
fn kept_alive(server: &Server) -> TcpStream {
    let mut stream = server.open("GET /v2/health/live HTTP/1.1\r\n\r\n");
    let mut bytes = std::iter::repeat_with(|| {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        byte
    });
    bytes.find(|byte| byte == b"}");
    stream
}

#[test]
fn an_idle_connection_is_closed_after_its_time_or_for_a_newcomer() {
    let folder = trained();
    let server = Server::start(&folder, "serve job.toml --model run --idle-seconds 1");
    assert_eq!(kept_alive(&server).read(&mut [0]).unwrap(), 0);
    server.stop();

    // With so few files, it takes 128 connections.
    let server = Server::of(folder.start_after("ulimit -n 512", "serve job.toml --model run --listen 127.0.0.1:0"));
    let mut idle = Vec::from_iter((0..128).map(|_| kept_alive(&server)));
    assert_eq!(server.send("GET /v2/health/live", "", "").0, 200);
    eventually(|| server.send("POST /score", "", REQUEST).0 == 200);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    let mut newest = idle.pop().unwrap();
    newest.write_all((head(REQUEST.len()) + REQUEST).as_bytes()).unwrap();
    assert_eq!(response(newest).0, 200);
}

#[test]
fn probes_are_answered_however_many_connections_are_silent() {
    let folder = trained();
    let server = Server::of(folder.start_after("ulimit -n 512", "serve job.toml --model run --listen 127.0.0.1:0"));
    let mut silent = Vec::new();
    for more in [128, 320] {
        silent.extend((0..more).map(|_| server.open("")));
        for route in ["/v2/health/live", "/v2/health/ready", "/v2/models/cotangent/ready"] {
            assert_eq!(server.send(&format!("GET {route}"), "", "").0, 200);
        }
    }
    // A server that was stopped finds a whole burst waiting, and the probe at its end.
    drop(silent);
    server.process.signal(Signal::STOP);
    let _burst = Vec::from_iter((0..500).map(|_| server.open("")));
    let probe = server.open("GET /v2/health/live HTTP/1.1\r\nConnection: close\r\n\r\n");
    server.process.signal(Signal::CONT);
    assert_eq!(response(probe).0, 200);
}

#[test]
fn slow_callers_are_cut_off_and_too_many_are_turned_away() {
    let folder = trained();
    // With so few files, it takes 128 connections.
    let server = Server::of(folder.start_after("ulimit -n 512", "serve job.toml --model run --listen 127.0.0.1:0"));
    let slow_body = server.open(&head(99));
    let silent = Vec::from_iter((0..127).map(|_| server.open("POST /sco")));
    assert_eq!(server.send("POST /score", "", REQUEST).0, 503);
    assert_eq!(response(slow_body).0, 408);
    silent.into_iter().for_each(|mut stream| assert_eq!(stream.read(&mut [0]).unwrap(), 0));
    assert_eq!(server.send("POST /score", "", REQUEST).0, 200);
}

#[test]
fn responses_that_nobody_reads_count_against_the_limit_on_bodies() {
    let folder = trained();
    let (server, long) = (Server::local(&folder), json!({"id": "x".repeat(4_000_000)}).to_string());
    // Sockets hold several megabytes themselves, so each connection asks for more than that.
    let request = format!("POST /score HTTP/1.1\r\nContent-Length: {}\r\n\r\n{long}", long.len());
    let unread = Vec::from_iter((0..12).map(|_| {
        let mut stream = server.open("");
        stream.set_write_timeout(Some(std::time::Duration::from_millis(200))).unwrap();
        let _ = (0..4).try_for_each(|_| stream.write_all(request.as_bytes()));
        stream
    }));
    eventually(|| server.metric("cotangent_responses_total{code=\"503\"}").is_some());
    assert_eq!(server.status("L001"), "ok");
    drop(unread);
    eventually(|| server.send("POST /score", "", &long).0 == 422);
}

#[test]
fn waiting_rows_share_round_trips_and_too_many_get_a_503() {
    let (folder, address) = (trained(), free_address());
    let node = |role: &str| format!("node --config job.toml --serve run --address {address} --role {role}");
    let shop = folder.start(&node("worker-feature"));
    let server = Server::start(&folder, &node("coordinator --deadline-ms 10000"));
    server.await_partners(true);
    shop.signal(Signal::STOP);
    let send = |body: &str| server.open(&(head(body.len()) + body));
    let singles = Vec::from_iter((0..50).map(|_| send(REQUEST)));
    let list = Value::from(vec![json!({"id": "L002"}); 1000]).to_string();
    let lists = Vec::from_iter((0..5).map(|_| send(&list)));
    eventually(|| server.metric("cotangent_responses_total{code=\"503\"}").is_some());
    shop.signal(Signal::CONT);
    let codes = Vec::from_iter(singles.into_iter().chain(lists).map(|stream| response(stream).0));
    assert_eq!(codes.iter().filter(|&&code| code == 200).count(), 54);
    assert_eq!(server.metric("cotangent_rows_total{status=\"ok\"}"), Some(4050.0));
    assert!(server.metric("cotangent_batches_total").unwrap() < 25.0);
}

#[test]
fn a_stop_lets_a_request_that_has_begun_finish() {
    let folder = trained();
    let server = Server::local(&folder);
    let (mut begun, mut idle) = (server.open(&head(REQUEST.len())), server.open("GET /v2 HTTP/1.1\r\n\r\n"));
    assert_eq!(server.status("L002"), "ok");
    server.process.signal(Signal::TERM);
    eventually(|| TcpStream::connect(&server.address).is_err());
    begun.write_all(REQUEST.as_bytes()).unwrap();
    assert!(response(begun).1.contains(r#""status":"ok""#));
    idle.read_to_end(&mut Vec::new()).unwrap();
    server.process.wait().succeeded();
    assert!(folder.read("runs/serve/shop.usage.json").contains("\"served\": 2"));
}
