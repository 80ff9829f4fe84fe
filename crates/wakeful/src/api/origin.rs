//! Keeps other sites from using a browser's sign-in, by a forged request or by pointing a name of
//! their own at this server. A program with a token is not a browser, and is not checked.

use std::net::IpAddr;

use axum::http::{HeaderMap, Method, StatusCode, header};
use reqwest::Url;

use super::{App, Problem};

/// For a request that a cookie would let through.
pub fn check(app: &App, method: &Method, headers: &HeaderMap) -> Result<(), Problem> {
    let own = check_host(app, headers)?;
    let is_own = |origin: &str| {
        let is_public =
            app.public_url.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin);
        is_public || origin == own.origin().ascii_serialization()
    };
    let is_from_here = text(headers, header::ORIGIN.as_str()).map_or(method.is_safe(), is_own);
    // A page on another port of this host is the same site, and sends no Origin for a picture.
    if is_from_here
        && matches!(text(headers, "sec-fetch-site"), None | Some("same-origin" | "none"))
    {
        return Ok(());
    }
    let detail = "This request did not come from Wakeful's own page. Behind a proxy, set `public_url` in wakeful.toml.";
    Err(Problem::new(StatusCode::FORBIDDEN, detail))
}

/// Nobody else can point an IP address or `localhost` at this server.
pub fn check_host(app: &App, headers: &HeaderMap) -> Result<Url, Problem> {
    let is_known = |url: &Url| {
        let host = url.host_str().unwrap_or_default();
        let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_address
            || host == "localhost"
            || app.public_url.as_ref().is_some_and(|public| public.host_str() == Some(host))
    };
    let detail = "This server does not go by that name. Set `public_url` in wakeful.toml to the address that you use.";
    used(headers).filter(is_known).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, detail))
}

/// The address that the client used.
pub fn used(headers: &HeaderMap) -> Option<Url> {
    let scheme = if text(headers, "x-forwarded-proto") == Some("https") { "https" } else { "http" };
    Url::parse(&format!("{scheme}://{}", text(headers, header::HOST.as_str())?)).ok()
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
