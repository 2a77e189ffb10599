//! Logins inside URLs, also inside malformed ones.

use std::ops::Range;

/// How far after the start of a URL its login is looked for.
const LONGEST_LOGIN: usize = 512;
const SHORTEST_TOKEN: usize = 20;

/// Where the `user:password` of a URL lies, with or without a scheme before it.
pub fn login_in_url(text: &str) -> Option<Range<usize>> {
    let is_digest = |at: &usize| text[*at..].starts_with("@sha256:") || text[*at..].starts_with("@sha512:");
    let end = text.rmatch_indices('@').map(|(at, _)| at).find(|at| !is_digest(at))?;
    let start = match text[..end].find("://") {
        Some(scheme_end) => scheme_end + 3,
        None if text[..end].contains(':') => 0,
        None => return None,
    };
    (!names_a_store(text)).then_some(start..end)
}

fn names_a_store(text: &str) -> bool {
    ["secretsmanager://", "vault://", "arn:"].iter().any(|store| text.starts_with(store))
}

/// `text` with the login of a URL in it masked.
pub fn without_login(text: &str) -> String {
    login_in_url(text).map_or_else(|| text.to_owned(), |login| [&text[..login.start], &text[login.end..]].join("***"))
}

/// Whether a key of this name holds one URL or address.
pub fn names_a_url(key: &str) -> bool {
    let key = key.to_ascii_lowercase().replace(['-', '_'], "");
    !key.ends_with("noproxy") && ["proxy", "url", "endpoint", "server"].iter().any(|ending| key.ends_with(ending))
}

/// Where a URL belongs, a value may hold a login until it is shown to have none. Other text must show one.
pub fn may_hold_login(key: &str, text: &str) -> bool {
    let text = text.trim();
    if names_a_url(key) && !text.contains('\n') {
        return !is_without_login(text);
    }
    (!text.contains(char::is_whitespace) && login_in_url(text).is_some()) || has_url_with_password(text)
}

/// Whether the value of `key` plainly has the password of a URL in it. That is secret whatever the spec says.
pub fn shows_url_password(key: &str, text: &str) -> bool {
    let is_one_url = names_a_url(key) && !text.trim().contains('\n');
    (is_one_url && login_in_url(text).is_some_and(|login| text[login].contains(':'))) || has_url_with_password(text)
}

/// No `@`, and nothing but a port after the host's colon. A placeholder for either part is no login.
fn is_without_login(url: &str) -> bool {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#', ',']).next().unwrap_or_default();
    let after_address = authority.rsplit_once(']').map_or(authority, |(_, after)| after);
    let is_port = |port: &str| port.trim().bytes().all(|byte| byte.is_ascii_digit()) || port.starts_with(['$', '{']);
    let has_only_port = after_address.split_once(':').is_none_or(|(_, port)| is_port(port))
        || authority.parse::<std::net::Ipv6Addr>().is_ok();
    names_a_store(url) || (has_only_port && !authority.contains('@') && login_in_url(url).is_none())
}

/// Whether a document has a URL with a literal password or token, or sets a proxy to an address with one.
pub(super) fn has_url_with_password(document: &str) -> bool {
    let in_one_word = |word: &str| {
        let login = if word.contains("://") { login_in_url(word) } else { None };
        login.map(|login| &word[login]).is_some_and(|login| match login.split_once(':') {
            Some((_, password)) => !password.starts_with('$'),
            None => is_token(login, word),
        })
    };
    if !document.contains('@') {
        return false;
    }
    let lower = document.to_ascii_lowercase();
    let after = |sign: &'static str| lower.match_indices(sign).map(|(at, sign)| &lower[at + sign.len()..]);
    let of_proxies = after("proxy").filter_map(|rest| rest.trim_start_matches(['"', ' ']).strip_prefix(['=', ':']));
    document.split_whitespace().any(in_one_word) || after("://").chain(of_proxies).any(starts_with_login)
}

/// Git hosts take a token in place of the whole login. It is one word with digits that is longer than a user's name, and
/// unlike the name of an organisation it does not come again in the path.
fn is_token(login: &str, url: &str) -> bool {
    login.len() >= SHORTEST_TOKEN
        && login.contains(|c: char| c.is_ascii_digit())
        && login.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && (url.contains("https://") || url.contains("http://"))
        && url.matches(login).count() == 1
}

/// The password may have spaces in it, so it reaches to the end of the line or of the quotes.
fn starts_with_login(text: &str) -> bool {
    let text = text[..text.floor_char_boundary(LONGEST_LOGIN)].trim_start_matches(['"', '\'', ' ']);
    let login = text.split(['\n', '"', '\'']).next().and_then(|line| line.split_once('@'));
    login.and_then(|(login, _)| login.split_once(':')).is_some_and(|(user, password)| {
        let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_port = after_digits.len() < password.len() && after_digits.starts_with([' ', '/', ',', ';', ')', '.']);
        !user.contains([' ', '/', '[']) && !is_port && !password.starts_with(['$', '{', '/', ' '])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_are_found_in_urls_but_not_in_digests() {
        let found = |text: &'static str| login_in_url(text).map(|range| &text[range]);
        assert_eq!(found("http://u:p/@x@proxy:3128"), Some("u:p/@x"));
        assert_eq!(found("u:p w@proxy "), Some("u:p w"));
        assert_eq!(found("r.example/a:1@sha256:ab"), None);
        assert_eq!(found("u:p@r.example/a:1@sha256:ab"), Some("u:p"));
        assert_eq!(found("mail ops@example.com"), None);
    }

    #[test]
    fn a_url_is_public_only_once_it_is_shown_to_have_no_login() {
        for url in ["u:p@h:1 ", "http://u:p w@h", "http:/u:p@h", "token@h:1", "http://u:p%40h:1", "http://u:p h:1"] {
            assert!(may_hold_login("https-proxy", url), "{url}");
        }
        for url in ["h:3128 ", "http://h", "http://[fd00::1]:3128/a:b", "unix:///run/a.sock", "fd00::1", "h:$PORT"] {
            assert!(!may_hold_login("https-proxy", url), "{url}");
        }
    }

    #[test]
    fn other_text_must_show_a_login() {
        for text in ["see http://u:p@h now", "export https_proxy=u:p@h:1", "a\nHTTP_PROXY=\"http://u:p w@h\""] {
            assert!(may_hold_login("motd", text), "{text}");
        }
        for text in ["Contact: ops@example.com", "see http://wiki:8080 or ops@example.com", "a http://u:$P@h"] {
            assert!(!may_hold_login("motd", text), "{text}");
        }
    }
}
