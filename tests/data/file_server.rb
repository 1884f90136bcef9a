# Serves the working folder on the given port, a thread per connection, until stdin ends.
require "socket"

server = TCPServer.new("127.0.0.1", Integer(ARGV[0]))
Thread.new do
  loop do
    Thread.new(server.accept) do |client|
      path = client.gets&.split&.at(1)
      nil until ["\r\n", nil].include?(client.gets)
      body = path && File.binread(File.basename(path))
      client.write("HTTP/1.0 200 OK\r\nContent-Length: #{body.bytesize}\r\n\r\n", body) if body
      client.close
    end
  end
end
$stdin.read
