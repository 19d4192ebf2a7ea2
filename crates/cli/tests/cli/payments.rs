//! Job ids as the idempotency keys of a payment service.

use crate::support::Folder;

/// The service: it pays an invoice unless it has seen the key, and gives the key as its receipt.
const SERVICE: &str = r#"
invoice=$(sed 's/.*"item": *\([0-9]*\).*/\1/')
mkdir "keys/$THRESHER_JOB_ID" 2>/dev/null && echo "$invoice" >>ledger
if [ "$invoice" = "$HANG_AT" ]; then echo paid >&3; read never <&4; fi
echo "{\"result\": \"$THRESHER_JOB_ID\"}"
"#;

const WORK: &str = "--jobs 1 --exec 'work=sh service'";

fn batch(folder: &Folder, first: u32, store: &str) -> String {
    folder.write("invoices", (first..first + 5).map(|it| format!("{it}\n")).collect::<String>());
    format!("thresher run each.bpmn --items items=invoices {WORK} {store}")
}

/// Ends a run with SIGKILL after it has paid an invoice, and before it has recorded that.
fn kill_at(folder: &Folder, invoice: u32, command: &str) {
    let mut running = folder.spawn(&format!("env HANG_AT={invoice} {command} 3>&1 4<&0"));
    running.line_with("paid");
    running.kill();
    running.stdin = None;
    running.finish();
}

#[test]
fn k1_each_payment_is_made_once_across_runs_stores_a_kill_and_a_restore() {
    let folder = Folder::new();
    folder.write("service", SERVICE);
    folder.run("mkdir keys backup").exits(0);
    for (first, store) in [(0, ""), (5, ""), (10, "--store a.db"), (15, "--store b.db")] {
        folder.run(&batch(&folder, first, store)).exits(0);
    }

    let resume = format!("thresher resume {WORK} --store c.db");
    kill_at(&folder, 22, &batch(&folder, 20, "--store c.db"));
    folder.run("cp c.db* backup").exits(0);
    let receipts = folder.run(&resume).result("results");
    folder.run(&batch(&folder, 25, "--store c.db")).exits(0);

    // The backup's unfinished batch keeps its keys. The next has the numbers of the one above.
    folder.run("rm c.db* && cp backup/* .").exits(0);
    assert_eq!(folder.run(&resume).result("results"), receipts);
    folder.run(&batch(&folder, 30, "--store c.db")).exits(0);

    assert_eq!(folder.read("ledger"), (0..35).map(|it| format!("{it}\n")).collect::<String>());
}
