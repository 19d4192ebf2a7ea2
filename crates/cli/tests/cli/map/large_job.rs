//! A large table goes through a service that limits its rate, fails at random and rejects rows.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::{Folder, PATIENCE, has};

const ROWS: usize = 20_000;
const RATE: usize = 2000;
const WORKERS: usize = 2;
const PREFETCH: usize = 16;
const SEED: u64 = 18;

fn is_bad(row: usize) -> bool {
    row % 1000 == 777
}

fn email(row: usize) -> String {
    format!("c{row}{}example.com", if is_bad(row) { "." } else { "@" })
}

fn table(rows: impl Iterator<Item = usize>, email: impl Fn(usize) -> String) -> String {
    let rows = rows.map(|row| format!("{row:06};\"Müller; {row}\";{};{row}.10\r\n", email(row)));
    format!("id;name;email;balance\r\n{}", rows.collect::<String>())
}

struct Ledger {
    random: fastrand::Rng,
    arrivals: Vec<Instant>,
    /// The requests that came too fast.
    excess: usize,
    served: Vec<u32>,
}

type Service = Arc<(Mutex<Ledger>, Condvar)>;

impl Ledger {
    fn answer(&mut self, path: &str) -> (u16, String) {
        let now = Instant::now();
        let before = self.arrivals.len().checked_sub(RATE).map(|index| self.arrivals[index]);
        self.arrivals.push(now);
        let (row, email) = path[1..].split_once('/').unwrap();
        let row: usize = row.parse().unwrap();
        if before.is_some_and(|then| now - then < Duration::from_secs(1)) {
            self.excess += 1;
            return (429, "too fast".into());
        }
        match self.random.u32(..2000) {
            0 => (429, "busy".into()),
            1..40 => (503, "down".into()),
            _ if !email.contains('@') => (422, format!("{email} is no address")),
            _ => {
                self.served[row] += 1;
                (200, format!(r#"{{"score": 9876543210987654{row}.50}}"#))
            }
        }
    }
}

fn serve(stream: TcpStream, service: &Service) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        lines.by_ref().take_while(|header| !header.is_empty()).count();
        let (status, body) = service.0.lock().unwrap().answer(request.split(' ').nth(1).unwrap());
        service.1.notify_all();
        let response =
            format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        (&stream).write_all(response.as_bytes())?;
    }
    Ok(())
}

fn start_service() -> (Service, String) {
    let (random, served) = (fastrand::Rng::with_seed(SEED), vec![0; ROWS]);
    let ledger = Ledger { random, arrivals: Vec::new(), excess: 0, served };
    let service: Service = Arc::new((Mutex::new(ledger), Condvar::new()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, shared) = (listener.local_addr().unwrap().to_string(), service.clone());
    thread::spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let service = shared.clone();
            thread::spawn(move || serve(stream, &service));
        }
    });
    (service, address)
}

#[test]
fn every_good_row_arrives_once_and_in_order_through_stops_a_kill_and_a_mended_row() {
    if !has(&["python3"]) {
        return;
    }
    let (folder, (service, address)) = (Folder::new(), start_service());
    folder.write("in.csv", format!("\u{feff}{}", table(0..ROWS, email)));
    let map = format!(
        "thresher map --items in.csv --store run.db --out out.csv --failed rejects.csv \
         --rate {RATE}/s --retries 9 --backoff 10ms -j{WORKERS} --prefetch {PREFETCH} \
         --worker -- python3 enrich.py {address} 2>>log"
    );
    for (requests, signal, status) in
        [(3000, "INT", Some(130)), (7000, "INT", Some(130)), (12_000, "KILL", None)]
    {
        let running = folder.spawn(&map);
        let ledger = service.0.lock().unwrap();
        let waited =
            service.1.wait_timeout_while(ledger, PATIENCE, |it| it.arrivals.len() < requests);
        assert!(!waited.unwrap().1.timed_out(), "{}", folder.read("log"));
        running.signal(signal);
        assert_eq!(running.finish().0, status);
        let repeated = service.0.lock().unwrap().served.iter().filter(|it| **it > 1).count();
        assert_eq!(repeated, 0, "Ctrl-C records all that is in flight");
    }
    folder.run(&map).exits(3);
    let rejects = table((0..ROWS).filter(|row| is_bad(*row)), email);
    assert_eq!(folder.read("rejects.csv"), format!("\u{feff}{rejects}"));

    let mended = |row| if row == 5777 { "mended@example.com".to_owned() } else { email(row) };
    folder.write("in.csv", table(0..ROWS, mended));
    folder.run(&map).exits(3);
    let is_rejected = |row: &usize| is_bad(*row) && *row != 5777;
    assert_eq!(folder.read("rejects.csv"), table((0..ROWS).filter(is_rejected), email));
    let out = folder.read("out.csv");
    assert!(out.starts_with("id,name,email,balance,score,ordinal,state,"));
    assert_eq!(out.lines().count(), ROWS + 1);
    for (row, line) in out.lines().skip(1).enumerate() {
        let ending = match is_rejected(&row) {
            true => format!(",{row},failed,{} is no address,", email(row)),
            false => format!("9876543210987654{row}.50,{row},completed,,"),
        };
        assert!(
            line.starts_with(&format!("{row:06},Müller; {row},{},{row}.10,{ending}", mended(row))),
            "{line}"
        );
    }
    let ledger = service.0.lock().unwrap();
    let calls: u32 = ledger.served.iter().sum();
    assert!(
        calls as usize <= ROWS - 19 + WORKERS * PREFETCH,
        "more was repeated than was in flight"
    );
    assert_eq!(ledger.excess, 0);
}
