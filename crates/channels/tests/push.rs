//! Web Push against a push service on loopback.
#![allow(clippy::unwrap_used, reason = "the helpers here are test code too")]

use serde_json::json;
use wakeful_channels::push::{Error, MAX_PAYLOAD_BYTES, Sender, Subscription};
use wakeful_testkit::push::PushService;

const CONTACT: &str = "mailto:owner@example.com";

fn sender(allow: &[&str]) -> Sender {
    let allow = allow.iter().map(|entry| entry.parse().unwrap()).collect();
    Sender::new(&Sender::new_key(), CONTACT.into(), allow).unwrap()
}

fn start() -> (PushService, Subscription, Sender) {
    let service = PushService::start();
    let json = service.subscription();
    let [endpoint, p256dh, auth] = ["/endpoint", "/keys/p256dh", "/keys/auth"]
        .map(|path| json.pointer(path).unwrap().as_str().unwrap().to_owned());
    let sender = sender(&[&service.host()]);
    (service, Subscription { endpoint, p256dh, auth }, sender)
}

#[tokio::test]
async fn a_push_arrives_signed_and_readable_under_a_topic_that_fits() {
    let (service, browser, sender) = start();
    let (mut topics, odd) = (Vec::new(), "汉\r\n".repeat(99));
    for topic in ["bot", &odd, "bot"] {
        let payload = json!({ "title": "Ada 🌙", "body": topic });
        sender.send(&browser, topic, payload.to_string().as_bytes()).await.unwrap();
        let push = service.next_push().await;
        assert_eq!((push.payload, push.sender), (payload, sender.public_key()));
        topics.push(push.topic.unwrap());
    }
    assert!(topics[0] == topics[2] && topics[0] != topics[1]);
}

#[tokio::test]
async fn the_largest_payload_fits_and_one_byte_more_is_not_sent() {
    let (service, browser, sender) = start();
    let text = json!("x".repeat(MAX_PAYLOAD_BYTES - 2));
    sender.send(&browser, "", text.to_string().as_bytes()).await.unwrap();
    assert_eq!(service.next().await, text);
    let sent = sender.send(&browser, "", &[0; MAX_PAYLOAD_BYTES + 1]).await;
    assert!(matches!(sent, Err(Error::Invalid(_))));
    assert_eq!(service.count(), 1);
}

#[tokio::test]
async fn refusals_are_sorted_by_what_to_do_and_redirects_are_not_followed() {
    let (service, browser, sender) = start();
    let statuses = [404, 410, 429, 503, 307, 400, 403];
    for status in statuses {
        service.answer_with(status);
        let error = sender.send(&browser, "", b"1").await.unwrap_err();
        assert!(!error.to_string().contains("secret"), "{error}");
        let sorted = match error {
            Error::Gone => [404, 410].contains(&status),
            Error::Passing(_) => [429, 503].contains(&status),
            Error::Invalid(_) => [307, 400, 403].contains(&status),
        };
        assert!(sorted, "{status}");
    }
    assert_eq!(service.count(), statuses.len());
}

#[tokio::test]
async fn a_private_service_is_reached_only_if_it_is_listed() {
    let (service, mut browser, _) = start();
    browser.endpoint = browser.endpoint.replace("http:", "https:");
    let error = sender(&[]).send(&browser, "", b"1").await.unwrap_err();
    assert!(error.to_string().contains("private address"), "{error}");

    browser.endpoint = browser.endpoint.replace("https://127.0.0.1", "http://localhost");
    let error = sender(&[]).send(&browser, "", b"1").await.unwrap_err();
    assert!(error.to_string().contains("private address"), "{error}");
    assert_eq!(service.count(), 0);
    sender(&[&service.host()]).send(&browser, "", b"1").await.unwrap();
    assert_eq!(service.count(), 1);
}

#[tokio::test]
async fn a_failed_handshake_may_pass_and_does_not_show_the_endpoint() {
    let (_service, mut browser, sender) = start();
    browser.endpoint = browser.endpoint.replace("http:", "https:");
    let error = sender.send(&browser, "", b"1").await.unwrap_err();
    assert!(matches!(&error, Error::Passing(why) if !why.contains("secret")), "{error}");
}

#[tokio::test]
async fn a_malformed_subscription_is_refused() {
    let (_service, good, _) = start();
    Subscription { auth: format!("{}==", good.auth), ..good.clone() }.check().unwrap();
    let long = format!("https://a.test/{}", "x".repeat(5_000));
    let endpoints = ["", "/path", "ftp://a.test/", "https://user:word@a.test/", &long]
        .map(|endpoint| Subscription { endpoint: endpoint.into(), ..good.clone() });
    let off_the_curve = format!("B{}", "A".repeat(86));
    let keys = ["", "汉", &good.auth, &off_the_curve]
        .map(|key| Subscription { p256dh: key.into(), ..good.clone() });
    let short = Subscription { auth: "AAAA".into(), ..good.clone() };
    for bad in endpoints.into_iter().chain(keys).chain([short]) {
        assert!(matches!(bad.check(), Err(Error::Invalid(_))), "{bad:?}");
    }
}

#[test]
fn a_saved_key_is_the_same_sender_and_a_bad_key_or_contact_is_refused() {
    let key = Sender::new_key();
    let public = |key: &[u8], contact: &str| {
        Sender::new(key, contact.into(), Vec::new()).map(|sender| sender.public_key())
    };
    assert_eq!(public(&key, CONTACT).unwrap(), public(&key, "https://example.com").unwrap());
    assert_ne!(public(&key, CONTACT), public(&Sender::new_key(), CONTACT));
    assert!(public(&key[1..], CONTACT).is_err() && public(&key, "owner@example.com").is_err());
}
