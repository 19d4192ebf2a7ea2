//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader, ErrorKind};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base64::Engine as _;
use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::Agent;

use crate::site::{PASSWORD, Site};

/// How long something may take to appear. Only a failing test waits that long.
const PATIENCE: Duration = Duration::from_secs(60);

/// WebDriver's name for the id of an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// The browser reaches nothing but the loopback address. Its sandbox does not run as root.
const ARGUMENTS: [&str; 7] = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub(crate) struct Browser {
    agent: Agent,
    driver: Child,
    session: String,
    site: String,
    _files: TempDir,
}

impl Browser {
    pub(crate) fn start_or_skip(site: &Site) -> Option<Self> {
        let (files, mut command) = (TempDir::new().unwrap(), Command::new("chromedriver"));
        command.arg("--port=0").env("TMPDIR", files.path());
        let mut driver = match command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                thresher_testkit::skip("Chromium's chromedriver is not installed");
                return None;
            }
            driver => driver.unwrap(),
        };
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let session = format!("http://127.0.0.1:{}/session", port.unwrap());
        let (agent, site) = (crate::client::agent(), site.base.clone());
        let mut browser = Self { agent, driver, session, site, _files: files };
        let wanted = json!({
            "goog:chromeOptions": { "args": ARGUMENTS, "browserStartupTimeout": PATIENCE.as_millis() },
            "goog:loggingPrefs": { "browser": "ALL" },
            "timeouts": { "implicit": PATIENCE.as_millis(), "script": PATIENCE.as_millis() },
        });
        let made = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        Some(browser)
    }

    fn attempt(&self, command: &str, body: Value) -> Result<Value, Value> {
        let request = self.agent.post(format!("{}{command}", self.session));
        let mut answer = request.content_type("application/json").send(body.to_string()).unwrap();
        let mut json: Value = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
        let value = json["value"].take();
        if answer.status().is_success() { Ok(value) } else { Err(value) }
    }

    #[track_caller]
    fn call(&self, command: &str, body: Value) -> Value {
        self.attempt(command, body).unwrap()
    }

    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    pub(crate) fn open(&self, path: &str) -> &Self {
        self.call("/url", json!({ "url": format!("{}{path}", self.site) }));
        self
    }

    /// Waits for an element, and returns the start of the commands about it.
    #[track_caller]
    fn find(&self, xpath: &str) -> String {
        let start = Instant::now();
        // A navigation can cut the driver's own wait short.
        loop {
            let found = self.attempt("/element", json!({ "using": "xpath", "value": xpath }));
            match found.as_ref().map(|it| it[ELEMENT].as_str()) {
                Ok(Some(id)) => return format!("/element/{id}"),
                _ if start.elapsed() < PATIENCE => {}
                _ => panic!("no {xpath} in {}", self.evaluate("document.body.innerText")),
            }
        }
    }

    #[track_caller]
    fn act(&self, xpath: &str, command: &str, body: Value) -> &Self {
        loop {
            match self.attempt(&format!("{}/{command}", self.find(xpath)), body.clone()) {
                Ok(_) => return self,
                // A live page replaced it after it was found, so nothing was done.
                Err(fault) if fault["error"] == "stale element reference" => {}
                Err(fault) => panic!("cannot {command} {xpath}: {}", fault["message"]),
            }
        }
    }

    /// Clicks the first button, link or label that says this.
    #[track_caller]
    pub(crate) fn click(&self, text: &str) -> &Self {
        let xpath = format!(
            "(//button | //a | //label | //summary | //option)[normalize-space() = '{text}']"
        );
        self.act(&xpath, "click", json!({}))
    }

    /// Delays every answer, as a distant server does.
    pub(crate) fn with_latency(self) -> Self {
        self.devtools("Network.enable", json!({}));
        let conditions = json!({ "offline": false, "latency": 250, "downloadThroughput": -1, "uploadThroughput": -1 });
        self.devtools("Network.emulateNetworkConditions", conditions);
        self
    }

    pub(crate) fn point_at(&self, xpath: &str) -> &Self {
        let element = json!({ ELEMENT: self.find(xpath).trim_start_matches("/element/") });
        let scroll = "arguments[0].scrollIntoView({ block: 'center' })";
        self.call("/execute/sync", json!({ "script": scroll, "args": [element] }));
        let actions = [json!({ "type": "pointerMove", "origin": element, "x": 0, "y": 0 })];
        self.call(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": actions }] }),
        );
        self
    }

    /// The driver would wait for the first click's page before it made a second, so a script makes both.
    pub(crate) fn double_click(&self, text: &str) -> &Self {
        let found = self.find(&format!("//button[normalize-space() = '{text}']"));
        let button = json!({ ELEMENT: found.trim_start_matches("/element/") });
        let script =
            "const [button] = arguments; button.click(); setTimeout(() => button.click(), 120)";
        self.call("/execute/sync", json!({ "script": script, "args": [button] }));
        self
    }

    /// Returns once the page has fetched two more updates, and so has dealt with the first.
    pub(crate) fn await_update(&self) -> &Self {
        let script =
            "let left = 2; new PerformanceObserver(seen => { left -= seen.getEntries().length;
            if (left <= 0) arguments[0](); }).observe({ type: 'resource' })";
        self.call("/execute/async", json!({ "script": script, "args": [] }));
        self
    }

    pub(crate) fn clear(&self, label: &str) -> &Self {
        self.act(
            &format!("//label[starts-with(., '{label}')]/*[self::input or self::textarea]"),
            "clear",
            json!({}),
        )
    }

    /// A page gives an input the focus only when it is first drawn.
    pub(crate) fn await_focus(&self) -> &Self {
        let script = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))";
        self.call("/execute/async", json!({ "script": script, "args": [] }));
        self
    }

    pub(crate) fn in_another_tab(&self, visit: impl FnOnce(&Self)) {
        let mut first = self.agent.get(format!("{}/window", self.session)).call().unwrap();
        let first: Value = serde_json::from_reader(first.body_mut().as_reader()).unwrap();
        self.call("/window", self.call("/window/new", json!({ "type": "tab" })));
        visit(self);
        self.call("/window", json!({ "handle": first["value"] }));
    }

    pub(crate) fn forget_cookies(&self) -> &Self {
        self.devtools("Network.clearBrowserCookies", json!({}));
        self
    }

    /// Types into the input whose label begins so.
    #[track_caller]
    pub(crate) fn fill(&self, label: &str, text: &str) -> &Self {
        let xpath = format!("//label[starts-with(., '{label}')]/*[self::input or self::textarea]");
        self.act(&xpath, "value", json!({ "text": text }))
    }

    /// Answers the page's question.
    pub(crate) fn confirm(&self, agrees: bool) -> &Self {
        self.call(if agrees { "/alert/accept" } else { "/alert/dismiss" }, json!({}));
        self
    }

    /// Waits until the page says this.
    #[track_caller]
    pub(crate) fn sees(&self, text: &str) -> &Self {
        self.find(&format!("//body[contains(normalize-space(), '{text}')]"));
        self
    }

    /// Waits for a page that has this in its address.
    #[track_caller]
    pub(crate) fn sees_address(&self, part: &str) -> &Self {
        let start = Instant::now();
        let script = json!({ "script": "return document.readyState == 'complete' && location.href", "args": [] });
        while !self
            .attempt("/execute/sync", script.clone())
            .is_ok_and(|it| it.as_str().is_some_and(|it| it.contains(part)))
        {
            assert!(start.elapsed() < PATIENCE, "no address has {part}");
        }
        self
    }

    /// Waits for the sign-in page that leads on to this path.
    #[track_caller]
    pub(crate) fn is_stopped_before(&self, path: &str) -> &Self {
        self.find(&format!("//input[@name = 'next' and @value = '{path}']"));
        self
    }

    /// On the sign-in page.
    pub(crate) fn sign_in(&self, name: &str) -> &Self {
        const ENTER: char = '\u{e007}';
        self.sees("Password")
            .fill("Name", name)
            .fill("Password", &format!("{PASSWORD}{ENTER}"))
            .sees("Sign out")
    }

    /// Errors of the script and breaches of the content security policy, since the last call.
    pub(crate) fn complaints(&self) -> Vec<Value> {
        let log = self.call("/se/log", json!({ "type": "browser" }));
        // The browser also logs every page with a status of 400 or more.
        let is_complaint = |it: &&Value| it["level"] == "SEVERE" && it["source"] != "network";
        log.as_array().unwrap().iter().filter(is_complaint).cloned().collect()
    }

    pub(crate) fn resize(&self, width: u32, height: u64) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", size);
    }

    pub(crate) fn prefer(&self, scheme: &str) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    pub(crate) fn screenshot(&self) -> Vec<u8> {
        let picture = self.devtools("Page.captureScreenshot", json!({}));
        base64::engine::general_purpose::STANDARD.decode(picture["data"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
