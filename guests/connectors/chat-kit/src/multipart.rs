//! A `multipart/form-data` body with one file.

use alice_sdk::documents::Attachment;
use alice_sdk::http::Request;
use alice_sdk::random;

pub struct File<'a> {
    pub field: &'a str,
    pub attachment: &'a Attachment,
    pub bytes: &'a [u8],
}

pub fn attach(request: Request, fields: &[(&str, String)], file: &File) -> Request {
    let boundary = format!("alice{:016x}{:016x}", random::u64(), random::u64());
    request
        .header("content-type", format!("multipart/form-data; boundary={boundary}"))
        .body(encode(&boundary, fields, file))
}

fn encode(boundary: &str, fields: &[(&str, String)], file: &File) -> Vec<u8> {
    let part = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
    let tame = |text: &str| text.replace(|c: char| c.is_control() || c == '"' || c == '\\', "_");
    let mut head = String::new();
    for (name, value) in fields {
        head += &format!("{}\r\n\r\n{value}\r\n", part(name));
    }
    let (name, media_type) = (tame(&file.attachment.name), tame(&file.attachment.media_type));
    head += &format!("{}; filename=\"{name}\"\r\nContent-Type: {media_type}\r\n\r\n", part(file.field));
    [head.as_bytes(), file.bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_cannot_leave_its_header() {
        let attachment = Attachment {
            name: "a\"\r\nX: 1".into(),
            media_type: "text/plain".into(),
            ..Attachment::default()
        };
        let body =
            encode("B", &[("n", "1".into())], &File { field: "f", attachment: &attachment, bytes: b"hi" });
        assert_eq!(
            String::from_utf8(body).unwrap(),
            "--B\r\nContent-Disposition: form-data; name=\"n\"\r\n\r\n1\r\n\
             --B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a___X: 1\"\r\n\
             Content-Type: text/plain\r\n\r\nhi\r\n--B--\r\n"
        );
    }
}
