//! Serves the routes on the address that is given, or else on a free loopback port.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use corner_shop::Response;

fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:0".to_owned());
    let listener = TcpListener::bind(address)?;
    println!("listening on http://{}", listener.local_addr()?);
    for stream in listener.incoming() {
        if let Err(error) = stream.and_then(serve) {
            eprintln!("{error}");
        }
    }
    Ok(())
}

fn serve(mut stream: TcpStream) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Response { status, body } = match head.first().and_then(|it| it.strip_prefix("GET ")) {
        Some(rest) => corner_shop::get(rest.split(' ').next().unwrap_or_default()),
        None => Response::new(405, "only GET is served"),
    };
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status} \r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{body}"
    )
}
