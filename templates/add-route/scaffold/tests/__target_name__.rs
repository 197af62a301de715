use template_package::get;

// TODO: Replace this with a test of a good request, and one of each request that is refused.
#[test]
fn the_route_is_served() {
    assert_ne!(get("/__target-name__").status, 404);
}
