//! A long link with no limit on its bandwidth.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use harness::ANY_PORT;

/// Passes one connection on to `server`, and adds half of `round_trip` each way. Its threads end with the connection.
pub fn start(server: SocketAddr, round_trip: Duration) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind(ANY_PORT)?;
    let address = listener.local_addr()?;
    // If this fails, so does the client.
    thread::spawn(move || {
        let (near, far) = (listener.accept()?.0, TcpStream::connect(server)?);
        delay(near.try_clone()?, far.try_clone()?, round_trip / 2)?;
        delay(far, near, round_trip / 2)
    });
    Ok(address)
}

/// Holds as much as it is sent, so only the contestant's own flow control limits what is on its way.
fn delay(mut from: TcpStream, mut to: TcpStream, by: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, held) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now() + by, buffer[..count].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        for (due, bytes) in held {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
