#include "tests/harness/apache.h"

#include <fmt/core.h>

#include "tests/harness/http.h"
#include "tests/harness/mode.h"

namespace mvx::test {

Words PrepareApache(const Scratch& scratch, int port) {
  scratch.Write("index.html", kPage);
  // User and Group count only if root starts it.
  scratch.Write("apache.conf", fmt::format(R"(
    LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
    LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
    LoadModule setenvif_module /usr/lib/apache2/modules/mod_setenvif.so
    ServerName 127.0.0.1
    Listen 127.0.0.1:{0}
    User #{1}
    Group #{1}
    DocumentRoot .
    DefaultRuntimeDir .
    PidFile apache.pid
    ErrorLog error.log
    SetEnvIfExpr "%{{QUERY_STRING}} =~ /(.+)/" NUMBER=$1
    CustomLog access.log "%{{NUMBER}}e %>s"
  )",
                                           port, kNobody));
  return {"apache2", "-d", scratch.work(), "-f", "apache.conf", "-DFOREGROUND"};
}

}  // namespace mvx::test
