use axum::routing::{get, post};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::transfer::MAX_STALL;
use super::*;

const LARGE: usize = 1 << 20;
const SECOND: Duration = Duration::from_secs(1);

fn server(capacity: u32) -> Arc<Connections> {
    Arc::new(Connections::with_capacity(capacity, CancellationToken::new()))
}

async fn connect(server: &Arc<Connections>, sent: &str) -> DuplexStream {
    let router = Router::new()
        .route("/", get(async || "done"))
        .route("/slow", get(async || sleep(600 * SECOND).await))
        .route("/large", get(async || vec![b'.'; LARGE]))
        .route("/body", post(async |body: String| body.len().to_string()));
    let (mut client, stream) = tokio::io::duplex(8192);
    server.admit(stream, ([127, 0, 0, 1], 1).into(), router).await;
    client.write_all(sent.as_bytes()).await.unwrap();
    client
}

/// All that the server sends, and the whole seconds until it closes the connection.
async fn until_closed(mut client: impl AsyncRead + Unpin) -> (String, u64) {
    let (start, mut text) = (Instant::now(), String::new());
    client.read_to_string(&mut text).await.unwrap();
    (text, start.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_is_disconnected_and_one_that_waits_for_an_answer_is_not() {
    for (sent, answer, seconds) in [
        ("", "", 15),
        ("GET /hea", "", 15),
        ("GET / HTTP/1.1\r\n\r\n", "done", 75),
        ("GET / HTTP/1.1\r\n\r\nGET /hea", "done", 75),
        ("GET /slow HTTP/1.1\r\n\r\n", "200 OK", 675),
        ("POST /body HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf", "stalled", 30),
    ] {
        let server = server(1);
        let (text, waited) = until_closed(connect(&server, sent).await).await;
        assert!(text.contains(answer) && waited == seconds, "{sent:?}: {text:?} after {waited}");
        server.all_closed().await;
        assert!(server.idle.lock().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_may_be_slow_but_may_not_trickle() {
    for (each_second, answer) in [(8192, "200 OK"), (10, "stalled")] {
        let head = format!("POST /body HTTP/1.0\r\ncontent-length: {LARGE}\r\n\r\n");
        let (reader, mut writer) = tokio::io::split(connect(&server(1), &head).await);
        tokio::spawn(async move {
            for _ in 0..LARGE / each_second {
                writer.write_all(&vec![b'.'; each_second]).await?;
                sleep(SECOND).await;
            }
            std::io::Result::Ok(())
        });
        assert!(until_closed(reader).await.0.contains(answer));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_may_be_slow_but_may_not_stall_or_trickle() {
    for (bytes, pause, is_whole) in
        [(8192, SECOND, true), (10, SECOND, false), (8192, MAX_STALL + SECOND, false)]
    {
        let mut client = connect(&server(1), "GET /large HTTP/1.0\r\n\r\n").await;
        let (mut buffer, mut received) = (vec![0; bytes], 0);
        while let length @ 1.. = client.read(&mut buffer).await.unwrap() {
            received += length;
            sleep(pause).await;
        }
        assert_eq!(received > LARGE, is_whole, "{bytes} every {pause:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn at_the_limit_the_longest_idle_connection_makes_room() {
    let server = server(3);
    let busy = connect(&server, "GET /slow HTTP/1.0\r\n\r\n").await;
    let half = connect(&server, "GET /hea").await;
    let kept = connect(&server, "GET / HTTP/1.1\r\n\r\nGET /hea").await;
    let start = Instant::now();
    let _second = connect(&server, "GET /slow HTTP/1.0\r\n\r\n").await;
    assert_eq!(until_closed(half).await, (String::new(), 0));
    let third = connect(&server, "GET / HTTP/1.0\r\n\r\n").await;
    assert!(until_closed(kept).await.0.ends_with("done"));
    assert!(until_closed(third).await.0.ends_with("done") && start.elapsed() < SECOND);
    assert!(until_closed(busy).await.0.contains("200 OK"));
}
