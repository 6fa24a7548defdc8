#include <deque>

#include "exporters/serving.hpp"
#include "metrics/scrape.hpp"
#include "server/site.hpp"
#include "support/http.hpp"
#include "support/skip.hpp"
#include "support/wait.hpp"

namespace cachelens::test {
namespace {

using namespace std::chrono_literals;

std::string reply_to(const Server& server, const std::string& request) {
  const RawClient client{port_of(server)};
  client.send(request);
  return client.receive();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(http_server)

BOOST_AUTO_TEST_CASE(addresses_are_read_as_people_write_them) {
  const auto ip = [](const char* text) { return parse_listen_address(text).value().ip; };
  BOOST_TEST(ip(ServerSettings{}.listen.c_str()) == "127.0.0.1");
  BOOST_TEST(ip("LocalHost:80") == "127.0.0.1");
  BOOST_TEST(ip("[::1]:80") == "::1");
  BOOST_TEST(ip(":80").empty());
  for (const char* text : {"9742", "[::1]", "::1:80", "[]:80", "http://127.0.0.1:80", "127.0.0.1:65536",
                           "127.0.0.1:", "127.0.0.1:-1", "127.0.0.1:80x", "example.org:80"}) {
    BOOST_TEST(has(error_of(parse_listen_address(text)), "is no address to listen on"));
  }
}

BOOST_AUTO_TEST_CASE(a_scrape_is_the_same_plain_or_gzipped_and_follows_the_snapshot) {
  const Snapshot snapshot = sample_snapshot(50);
  Server server = serving(on_any_port(), snapshot);
  const std::string expected = ScrapeWriter{}.write(snapshot);
  const HttpReply plain = http_get(port_of(server), "/metrics?x=1", "Accept-Encoding: br, gzip;q=0\r\n");
  BOOST_TEST(has(plain.head, "text/plain; version=0.0.4"));
  BOOST_TEST((plain.body == expected));
  const HttpReply packed = http_get(port_of(server), "/metrics", "Accept-Encoding: br, GZIP; q=0.5\r\n");
  BOOST_TEST(has(packed.head, "Content-Encoding: gzip"));
  BOOST_TEST((run({"gzip", "-d"}, packed.body).out == expected));

  server.publish(std::make_shared<Snapshot>(snapshot_of({sample_target("later")})));
  BOOST_TEST(has(curl(server.url() + "/metrics", {"--compressed"}), "target=\"later\""));
  BOOST_TEST(has(curl(server.url()), ">later<"));
}

BOOST_AUTO_TEST_CASE(it_listens_on_ipv6) {
  const auto trial = Server::start({.listen = "[::1]:0"});
  SKIP_UNLESS(trial || (trial.error().code != EADDRNOTAVAIL && trial.error().code != EAFNOSUPPORT),
              "this machine has no IPv6 loopback");
  const Server server = serving({.listen = "[::1]:0"});
  BOOST_TEST(server.url().starts_with("http://[::1]:"));
  BOOST_TEST(has(curl(server.url() + "/metrics"), "cachelens_target_info"));
}

BOOST_AUTO_TEST_CASE(head_has_the_length_and_no_body_and_requests_can_follow_each_other) {
  const Server server = serving(on_any_port());
  const std::string replies =
      reply_to(server, "HEAD /metrics HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n");
  const std::size_t length = http_get(port_of(server), "/metrics").body.size();
  BOOST_TEST(has(replies, "Content-Length: " + std::to_string(length) + "\r\n"));
  BOOST_TEST(has(replies, "\r\n\r\nHTTP/1.1 200 OK"));
  BOOST_TEST(replies.ends_with("\r\n\r\nok\n"));
}

BOOST_AUTO_TEST_CASE(a_wrong_request_gets_its_status) {
  const Server server = serving(on_any_port());
  const auto with_header_of = [](std::size_t bytes) {
    return "GET /healthz HTTP/1.0\r\nCookie: " + std::string(bytes, 'c') + "\r\n\r\n";
  };
  BOOST_TEST(has(reply_to(server, with_header_of(8000)), " 200 "));
  BOOST_TEST(has(reply_to(server, with_header_of(8200)), " 431 "));
  BOOST_TEST(has(reply_to(server, "GET /" + std::string(100'000, 'a')), " 431 "));
  BOOST_TEST(has(reply_to(server, "GET /../etc/passwd HTTP/1.0\r\n\r\n"), " 404 "));
  BOOST_TEST(has(reply_to(server, "\x16\x03\x01 hello\r\n\r\n"), " 400 "));
  const std::string posted =
      reply_to(server, "POST /metrics HTTP/1.1\r\nContent-Length: 25\r\n\r\nGET /healthz HTTP/1.1\r\n\r\n");
  BOOST_TEST(has(posted, " 405 "));
  BOOST_TEST(lacks(posted, " 200 "));
}

BOOST_AUTO_TEST_CASE(healthz_fails_before_the_first_snapshot_and_when_they_stop) {
  Site site;
  const Site::Clock::time_point start{1h};
  const auto get = [&](const char* path, std::chrono::seconds later) {
    return site.answer({"GET", path}, {.stale_after = 30s}, start + later);
  };
  BOOST_TEST(get("/healthz", 0s).status == 503);
  site.publish(std::make_shared<Snapshot>(sample_snapshot(1)), start);
  BOOST_TEST(get("/healthz", 30s).status == 200);
  BOOST_TEST(lacks(*get("/", 30s).body, "Collection has stopped"));
  BOOST_TEST(get("/healthz", 31s).status == 503);
  BOOST_TEST(has(*get("/", 31s).body, "Collection has stopped"));
  BOOST_TEST(get("/metrics", 31s).status == 200);
  site.publish(std::make_shared<Snapshot>(sample_snapshot(1)), start + 40s);
  BOOST_TEST(get("/healthz", 41s).status == 200);
}

BOOST_AUTO_TEST_CASE(clients_that_are_silent_dribble_or_never_read_are_cut_off) {
  const Server server = serving(on_any_port({.request_timeout = 300ms}), sample_snapshot(200));
  const RawClient deaf{port_of(server)};
  for (int i = 0; i < 100; ++i) deaf.send("GET /metrics HTTP/1.1\r\n\r\n");
  const RawClient silent{port_of(server)};
  const RawClient dribbling{port_of(server)};
  dribbling.send("GET /");
  BOOST_TEST(wait_until([&] { return !dribbling.send("a"); }));
  BOOST_TEST(wait_until([&] { return silent.was_closed(); }));
  BOOST_TEST(wait_until([&] { return !deaf.send("a"); }));
}

BOOST_AUTO_TEST_CASE(a_crowd_of_silent_connections_displaces_no_scraper) {
  const Server server = serving(on_any_port({.request_timeout = 1h}));
  const std::uint16_t port = port_of(server);
  const RawClient scraper{port};
  const auto is_served = [&] {
    return scraper.send("GET /healthz HTTP/1.1\r\n\r\n") && scraper.receive("ok\n").ends_with("ok\n");
  };
  BOOST_TEST(is_served());
  std::deque<RawClient> crowd;
  while (crowd.size() < 200) crowd.emplace_back(port);
  BOOST_TEST(http_get(port, "/metrics").status == 200);
  BOOST_TEST(is_served());
  BOOST_TEST(wait_until([&] {
    const auto closed = std::count_if(crowd.begin(), crowd.end(), std::mem_fn(&RawClient::was_closed));
    return crowd.size() - closed < Server::max_connections;
  }));
}

BOOST_AUTO_TEST_CASE(a_move_to_a_port_in_use_leaves_the_server_where_it_was) {
  const Server other = serving(on_any_port());
  Server server = serving(on_any_port());
  const std::string url = server.url();
  const ServerSettings taken{.listen = "127.0.0.1:" + std::to_string(port_of(other))};
  BOOST_TEST(has(error_of(Server::start(taken)), "Address already in use"));
  BOOST_TEST(has(error_of(server.reconfigure(taken)), "Address already in use"));
  BOOST_TEST(has(curl(url + "/healthz"), " 200 "));
  BOOST_TEST(server.reconfigure({.listen = "127.0.0.2:0"}).has_value());
  BOOST_TEST(server.url().starts_with("http://127.0.0.2:"));
  BOOST_TEST(has(curl(server.url() + "/healthz"), " 200 "));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace cachelens::test
