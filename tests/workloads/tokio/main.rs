// An HTTP server on two workers, whose /slow and /locked block one of them. Usage: server PORT
use std::sync::{mpsc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn check_stock() {
    std::thread::sleep(Duration::from_millis(80));
}

static PRICES: Mutex<()> = Mutex::new(());

async fn read_prices() {
    let (locked, wait) = mpsc::channel();
    std::thread::spawn(move || {
        let _prices = PRICES.lock();
        locked.send(()).unwrap();
        std::thread::sleep(Duration::from_millis(60));
    });
    while wait.try_recv().is_err() {
        std::thread::yield_now();
    }
    drop(PRICES.lock());
}

fn export_orders() {
    std::thread::sleep(Duration::from_millis(200));
}

async fn handle(mut socket: TcpStream) -> std::io::Result<()> {
    let mut request = [0; 1024];
    while socket.read(&mut request).await? > 0 {
        if request.starts_with(b"GET /slow") {
            check_stock().await;
        }
        if request.starts_with(b"GET /locked") {
            read_prices().await;
        }
        if request.starts_with(b"GET /in-place") {
            tokio::task::block_in_place(export_orders);
        }
        if request.starts_with(b"GET /blocking") {
            tokio::task::spawn_blocking(export_orders).await?;
        }
        socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").await?;
    }
    Ok(())
}

fn main() -> std::io::Result<()> {
    let address = format!("127.0.0.1:{}", std::env::args().nth(1).unwrap());
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_io().build()?;
    runtime.block_on(async {
        let listener = TcpListener::bind(address).await?;
        loop {
            tokio::spawn(handle(listener.accept().await?.0));
        }
    })
}
