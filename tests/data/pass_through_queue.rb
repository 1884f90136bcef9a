# Usage: pass_through_queue.rb PORT FILE
# Puts each line of FILE into beanstalkd as a job, then takes all jobs out and prints them.
require "beaneater"

port, file = ARGV
client = Beaneater.new("127.0.0.1:#{port}")
tube = client.tubes["default"]
lines = File.readlines(file, chomp: true)
lines.each { |line| tube.put(line) }
lines.size.times do
  job = tube.reserve
  puts job.body
  job.delete
end
client.close
