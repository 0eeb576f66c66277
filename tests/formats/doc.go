// Package formats compares the registry codecs with Java: Apache Avro's resolver, and AWS Glue's
// serializers. The Maven project in this folder gives fresh answers, and testdata has recorded ones.
package formats
