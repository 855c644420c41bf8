import java.io.DataInput;
import java.io.DataOutput;
import java.io.File;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.LazyOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.MultipleOutputs;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;

/**
 * The feed's four jobs, merged by hand into one Hadoop job in local mode: Feed INPUT OUT.
 * A key's first byte tells which of the four it belongs to.
 */
public class Feed {
  static final byte ERRORS = 0, SIGNALS = 1, RATES = 2, STATES = 3;
  static final String[] PARTS = {"errors/part", "signals/part", "rates/part", "states/part"};
  static final String[] HEADERS = {
    "device,port,readings,errors",
    "region,status,readings,weakest",
    "device,port,rate",
    "device,state,readings,retrains",
  };

  /** A count of readings, with their sum, least or greatest value. */
  public static class Tally implements Writable {
    long count, value;

    void gather(byte tag, Iterable<Tally> tallies) {
      count = 0;
      for (Tally other : tallies) {
        if (count == 0) value = other.value;
        else if (tag == SIGNALS) value = Math.min(value, other.value);
        else if (tag == STATES) value = Math.max(value, other.value);
        else value += other.value;
        count += other.count;
      }
    }

    @Override
    public void write(DataOutput out) throws IOException {
      WritableUtils.writeVLong(out, count);
      WritableUtils.writeVLong(out, value);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      count = WritableUtils.readVLong(in);
      value = WritableUtils.readVLong(in);
    }
  }

  /** Works on the line's bytes, and allocates nothing for a record. */
  public static class Split extends Mapper<LongWritable, Text, Text, Tally> {
    private final Text key = new Text();
    private final Tally tally = new Tally();
    private final byte[] mark = new byte[1];
    private final int[] ends = new int[66]; // field n lies between ends[n - 1] and ends[n]
    private byte[] line;

    @Override
    protected void map(LongWritable offset, Text text, Context context)
        throws IOException, InterruptedException {
      line = text.getBytes();
      int fields = 0;
      ends[0] = -1;
      for (int at = 0; at < text.getLength() && fields < 64; at++) {
        if (line[at] == ',') ends[++fields] = at;
      }
      ends[++fields] = text.getLength();
      if (fields == 10) {
        long errors = number(8);
        if (errors >= 100) emit(context, ERRORS, 6, 7, errors);
        emit(context, SIGNALS, 3, 10, number(9));
      } else if (fields == 64) {
        emit(context, RATES, 3, 4, number(63));
        emit(context, STATES, 3, 64, number(20));
      }
    }

    private long number(int field) {
      int at = ends[field - 1] + 1;
      boolean negative = line[at] == '-';
      long value = 0;
      for (at += negative ? 1 : 0; at < ends[field]; at++) value = 10 * value + line[at] - '0';
      return negative ? -value : value;
    }

    private void emit(Context context, byte tag, int first, int second, long value)
        throws IOException, InterruptedException {
      mark[0] = tag;
      key.set(mark, 0, 1);
      key.append(line, ends[first - 1] + 1, ends[first] - ends[first - 1]); // with its comma
      key.append(line, ends[second - 1] + 1, ends[second] - ends[second - 1] - 1);
      tally.count = 1;
      tally.value = value;
      context.write(key, tally);
    }
  }

  public static class Combine extends Reducer<Text, Tally, Text, Tally> {
    private final Tally total = new Tally();

    @Override
    protected void reduce(Text key, Iterable<Tally> tallies, Context context)
        throws IOException, InterruptedException {
      total.gather(key.getBytes()[0], tallies);
      context.write(key, total);
    }
  }

  public static class Write extends Reducer<Text, Tally, Text, NullWritable> {
    private final Tally total = new Tally();
    private final Text row = new Text();
    private MultipleOutputs<Text, NullWritable> outputs;

    @Override
    protected void setup(Context context) throws IOException, InterruptedException {
      outputs = new MultipleOutputs<>(context);
      for (int tag = 0; tag < PARTS.length; tag++) write(tag, HEADERS[tag]);
    }

    @Override
    protected void reduce(Text key, Iterable<Tally> tallies, Context context)
        throws IOException, InterruptedException {
      byte tag = key.getBytes()[0];
      total.gather(tag, tallies);
      String values =
          tag == RATES ? "" + (double) total.value / total.count : total.count + "," + total.value;
      write(tag, key.toString().substring(1) + "," + values);
    }

    private void write(int tag, String text) throws IOException, InterruptedException {
      row.set(text);
      outputs.write(row, NullWritable.get(), PARTS[tag]);
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      outputs.close();
    }
  }

  public static void main(String[] args) throws Exception {
    int cores = Runtime.getRuntime().availableProcessors();
    Configuration conf = new Configuration();
    conf.set("hadoop.tmp.dir", new File("hadoop").getAbsolutePath());
    conf.set("mapreduce.jobtracker.staging.root.dir", new File("staging").getAbsolutePath());
    // Local mode would run one task at a time, and look for the job's end every five seconds.
    conf.setInt("mapreduce.local.map.tasks.maximum", cores);
    conf.setInt("mapreduce.local.reduce.tasks.maximum", cores);
    conf.setInt("mapreduce.client.completion.pollinterval", 20);
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 20);
    conf.setInt("io.file.buffer.size", 1 << 17);

    Job job = Job.getInstance(conf, "feed");
    job.setMapperClass(Split.class);
    job.setCombinerClass(Combine.class);
    job.setReducerClass(Write.class);
    job.setNumReduceTasks(cores);
    job.setMapOutputKeyClass(Text.class);
    job.setMapOutputValueClass(Tally.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(NullWritable.class);
    // Splits of about a cluster's block, in a number that the cores share evenly.
    long size = new File(args[0]).length();
    long split = size / (cores * (size / cores / (128 << 20) + 1)) + 1;
    FileInputFormat.setMinInputSplitSize(job, split);
    FileInputFormat.setMaxInputSplitSize(job, split);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    LazyOutputFormat.setOutputFormatClass(job, TextOutputFormat.class);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    System.exit(job.waitForCompletion(false) ? 0 : 1);
  }
}
