use corner_shop::{Response, get};

#[test]
fn the_service_says_that_it_is_up() {
    assert_eq!(get("/health"), Response::new(200, "ok"));
}
